import cv2
import numpy as np
import pytest

from coilsight import Frame, Inspector
from coilsight.errors import EngineError
from coilsight.inspection.exposure import Exposure
from tests.support import RECIPE, Gate, covers, good_frame, with_spot

GOOD = good_frame()


def test_good_strip_is_ok_with_an_empty_mask(inspector):
    result = inspector.inspect(GOOD)
    assert (result.verdict, result.defects, result.inspected_fraction) == ("ok", (), 1.0)
    assert 0 < result.score < result.threshold
    assert result.mask.shape == GOOD.shape
    assert not result.mask.any()


@pytest.mark.parametrize(
    ("shape", "x", "y"), [((128, 128), 60, 40), ((41, 128), 90, 20), ((125, 501), 485, 109), ((300, 224), 106, 200)]
)
def test_a_defect_is_found_in_its_place_in_a_frame_of_any_size(inspector, shape, x, y):
    good = good_frame(2, shape)
    result = inspector.inspect(with_spot(good, x, y, size=16), with_map=True)
    assert (result.verdict, result.defect_count) == ("defect", 1)
    assert covers(result.defects[0], x + 6, y + 6)
    assert result.mask.shape == result.anomaly_map.shape == shape
    assert result.mask[y + 6, x + 6]
    assert inspector.inspect(good).verdict == "ok"


def test_defects_come_in_coil_coordinates(inspector):
    (defect,) = inspector.inspect(Frame(with_spot(GOOD), position_m=12.0, offset_mm=300.0)).defects
    assert (defect.position_m, defect.offset_mm) == pytest.approx((12 + defect.y / 4000, 300 + defect.x / 4))
    assert defect.area_mm2 == pytest.approx(defect.area_px / 16)


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (np.zeros_like(GOOD), "black"),
        (np.full_like(GOOD, 255), "blinded"),
        (np.full_like(GOOD, 128), "blank"),
        (GOOD[:1, :1], "blank"),
        (GOOD // 4, "too dark"),
        (cv2.GaussianBlur(GOOD, (0, 0), 5), "blurred"),
        (cv2.blur(GOOD, (1, 25)), "blurred"),
        (np.random.default_rng(0).integers(0, 256, GOOD.shape, np.uint8), "noisy"),
        (np.vstack([GOOD, GOOD // 8, GOOD // 8, GOOD // 8]), "rows 124 to 512"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_frame_that_cannot_be_judged_is_undecided(inspector, frame, reason):
    result = inspector.inspect(frame)
    assert (result.verdict, result.score, result.mask, result.inspected_fraction) == ("undecided", None, None, 0)
    assert reason in result.reason


def test_clipped_pixels_are_not_taken_for_blur():
    clipped = np.vstack([GOOD[:40] // 2 + 120, np.full((88, 128), 255, np.uint8)])
    assert Exposure.measure(clipped).sharpness == pytest.approx(Exposure.measure(clipped[:40]).sharpness, rel=0.3)


def test_a_frame_with_one_dark_tile_shows_its_defects_and_is_never_ok(inspector):
    frame = (good_frame(3, (128, 800)) * np.interp(np.arange(800), [300, 720], [1, 0.25])).astype(np.uint8)
    assert inspector.inspect(frame).verdict == "undecided"
    result = inspector.inspect(with_spot(frame))
    assert (result.verdict, result.reason) == ("defect", None)
    assert 0.5 < result.inspected_fraction < 1


@pytest.mark.parametrize("gain", [0.75, 1.25])
def test_a_change_of_lamp_barely_moves_the_score(inspector, gain):
    relit = inspector.inspect(cv2.convertScaleAbs(GOOD, alpha=gain))
    assert relit.score == pytest.approx(inspector.inspect(GOOD).score, abs=0.05)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_spot_that_is_not_finite_makes_the_frame_undecided(value):
    inspector = Inspector.load(RECIPE, engine="onnx-cpu")
    inspector.engine = Gate(inspector.engine)
    inspector.engine.spoil = lambda scores: [{"spots": np.where(np.eye(16) > 0, value, one["spots"])} for one in scores]
    result = inspector.inspect(GOOD)
    assert (result.verdict, result.score) == ("undecided", None)


def test_a_gpu_install_without_a_gpu_refuses_rather_than_falls_back(monkeypatch):
    monkeypatch.setattr("coilsight.engines.metadata.distributions", lambda name: [name])
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(EngineError, match="--engine onnx-cpu"):
        Inspector.load(RECIPE)
