import numpy as np
import pytest

from coilsight import Frame
from coilsight.inspection.strip import find_strip
from tests.support import covers, good_frame


def with_background(frame, left=0, right=0):
    frame = frame.copy()
    dark = np.random.default_rng(0).integers(10, 16, frame.shape, np.uint8)
    beyond = (np.arange(frame.shape[1]) < left) | (np.arange(frame.shape[1]) >= frame.shape[1] - right)
    return np.where(beyond, dark, frame)


@pytest.mark.parametrize(("left", "right"), [(5, 0), (70, 0), (0, 90), (41, 33)])
def test_background_and_a_clean_edge_raise_no_alarm(inspector, left, right):
    result = inspector.inspect(Frame(with_background(good_frame(1, (128, 256)), left, right), offset_mm=100))
    assert result.verdict == "ok"
    assert result.edge_left_px == (pytest.approx(left, abs=1.5) if left else None)
    assert result.edge_right_mm == (pytest.approx(100 + (256 - right) / 4, abs=0.4) if right else None)
    assert 0 < (256 - left - right) / 256 - result.inspected_fraction < 0.08


def test_a_notch_in_the_edge_is_a_defect(inspector):
    frame = with_background(good_frame(1, (128, 256)), 70)
    rows, columns = np.indices(frame.shape)
    frame[np.hypot(rows - 60, columns - 70) < 28] = 12
    result = inspector.inspect(frame)
    assert result.edge_left_px == pytest.approx(70, abs=1.5)
    assert any(covers(defect, 92, 60) for defect in result.defects)


def test_darkness_that_does_not_run_the_whole_length_is_no_background(inspector):
    frame = good_frame(1)
    frame[:100, :30] = 12
    result = inspector.inspect(frame)
    assert (result.verdict, result.edge_left_px) == ("defect", None)


def test_a_soft_shadow_is_no_edge():
    shadow = np.clip((np.arange(1024) - 100) / 300, 0.1, 1)
    assert find_strip((good_frame(0, (128, 1024)) * shadow).astype(np.uint8), 0, ()).left is None


def test_a_frame_without_strip_is_undecided(inspector):
    assert inspector.inspect(with_background(good_frame(), 128)).verdict == "undecided"


def test_ignored_columns_are_cut_out():
    strip = find_strip(good_frame(0, (64, 256)), 0, [(200, 999), (40, 64)])
    assert strip.columns == (range(40), range(64, 200))


def test_edges_of_real_strip_are_found_past_their_notches(real_data):
    found = [
        find_strip(Frame.read(path).pixels, 0, ()).left for path in sorted((real_data / "strip_frames").glob("*.jpg"))
    ]
    assert found[:5] == pytest.approx([1733, 1202, 453, 851, 450], abs=5)
    assert found[5:] == [None] * 4
