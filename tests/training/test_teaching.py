import pytest
from PIL import Image

from coilsight import Inspector, Recipe
from coilsight.errors import InputError
from coilsight_training.teaching import teach
from tests.support import RECIPE, good_frame, with_spot

MARKED = with_spot(good_frame(0, (100, 200)))


def taught(tmp_path, frames=(), **changes):
    paths = [tmp_path / f"{number}.png" for number in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        Image.fromarray(frame).save(path)
    return Inspector(teach(Recipe.load(RECIPE), paths, tmp_path / "new", changes).recipe, "onnx-cpu")


def test_a_taught_frame_stops_alarming_and_other_defects_do_not(tmp_path, inspector):
    new = taught(tmp_path, [MARKED])
    assert [one.inspect(MARKED).verdict for one in (inspector, new)] == ["defect", "ok"]
    assert new.inspect(with_spot(MARKED, 150, 70)).defect_count == 1
    assert new.recipe.version != inspector.recipe.version


def test_the_rate_and_the_least_area_change_without_a_refit(tmp_path, inspector):
    before = inspector.inspect(MARKED)
    assert taught(tmp_path, false_alarm_rate=0.0001).inspect(MARKED).score < before.score
    small = taught(tmp_path, min_area_px=before.defects[0].area_px + 1)
    result = small.inspect(MARKED)
    assert (result.verdict, result.defects, result.score <= result.threshold) == ("ok", (), True)
    assert small.inspect(with_spot(MARKED, size=40)).verdict == "defect"


def test_a_black_frame_cannot_be_taught(tmp_path):
    with pytest.raises(InputError, match="black"):
        taught(tmp_path, [MARKED * 0])
    assert not (tmp_path / "new").exists()
