import pytest
from PIL import Image

from coilsight import Inspector, Recipe
from coilsight.errors import InputError
from coilsight.inspection.overlay import overlay
from coilsight_training.simulation.dataset import save_png
from coilsight_training.teaching import Lessons, teach
from tests.support import RECIPE, good_frame, with_spot

MARKED = with_spot(good_frame(0, (100, 200)))


def taught(tmp_path, frames=(), **changes):
    paths = [tmp_path / f"{number}.png" for number in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        Image.fromarray(frame).save(path)
    return Inspector(teach(Recipe.load(RECIPE), Lessons(paths), tmp_path / "new", changes).recipe, "onnx-cpu")


def test_a_taught_frame_stops_alarming_and_other_defects_do_not(tmp_path, inspector):
    new = taught(tmp_path, [MARKED])
    assert [one.inspect(MARKED).verdict for one in (inspector, new)] == ["defect", "ok"]
    assert new.inspect(with_spot(MARKED, 150, 70)).defect_count == 1
    assert new.recipe.version != inspector.recipe.version


def test_the_rate_and_the_least_area_change_without_a_refit(tmp_path, inspector):
    before = inspector.inspect(MARKED)
    assert taught(tmp_path, false_alarm_rate=0.005).inspect(MARKED).score < before.score
    small = taught(tmp_path, min_area_px=before.defects[0].area_px + 1)
    result = small.inspect(MARKED)
    assert (result.verdict, result.defects, result.score <= result.threshold) == ("ok", (), True)
    assert small.inspect(with_spot(MARKED, size=40)).verdict == "defect"


@pytest.mark.parametrize(
    ("changes", "cause"), [({"false_alarm_rate": 1e-30}, "too strict"), ({"min_area_px": 10_000}, "min-area-px")]
)
def test_a_version_that_would_miss_gross_defects_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=f"would miss a hole.*{cause}"):
        taught(tmp_path, **changes)
    assert not (tmp_path / "new").exists()


def test_an_overlay_cannot_be_taught(tmp_path, inspector):
    with pytest.raises(InputError, match="red outline"):
        taught(tmp_path, [overlay(MARKED, inspector.inspect(MARKED))[..., ::-1]])


def test_calibrating_counts_the_rate_on_new_good_frames_only(tmp_path):
    for number in range(300):
        save_png(tmp_path / f"good/{number}.png", good_frame(number))
    save_png(tmp_path / "good/copy.png", good_frame(0))
    save_png(tmp_path / "good/black.png", good_frame() * 0)
    lessons = Lessons(calibration=sorted((tmp_path / "good").iterdir()))
    new = Inspector(teach(Recipe.load(RECIPE), lessons, tmp_path / "new", {"false_alarm_rate": 0.1}).recipe)
    assert len(new.good_scores) == 300
    assert 10 <= sum(new.inspect(good_frame(number)).verdict != "ok" for number in range(300, 500)) <= 35


def test_a_black_frame_cannot_be_taught(tmp_path):
    with pytest.raises(InputError, match="black"):
        taught(tmp_path, [MARKED * 0])
    assert not (tmp_path / "new").exists()
