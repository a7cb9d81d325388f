"""Tiles, masks and outlines."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from coilsight.inspection.defects import outline
from coilsight.inspection.masks import from_run_lengths, to_run_lengths
from coilsight.inspection.tiling import OVERLAP_PX, Tiling, cells, spans, stack


def test_run_lengths_go_column_by_column_from_a_good_run():
    assert to_run_lengths(np.array([[1, 0, 0], [1, 1, 0]], bool)) == [0, 2, 1, 1, 2]


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_any_mask_survives_its_run_lengths(mask):
    counts = to_run_lengths(mask)
    assert all(counts[1:])
    assert np.array_equal(from_run_lengths(counts, *mask.shape), mask)


@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([(64, 64), (96, 160)]))
def test_tiles_of_any_frame_stitch_back_to_it(height, width, tile):
    frame = np.random.default_rng(0).integers(1, 256, (height, width), np.uint8)
    tiling = Tiling.of(frame.shape, tile, (range(height),), (range(width),))
    tiles, extents = stack(tiling.windows(frame), tile)
    assert extents.min() > 0
    for stride in (2, 8):
        assert np.array_equal(tiling.stitch(list(tiles[:, ::stride, ::stride]), stride), frame[::stride, ::stride])


@given(st.integers(1025, 9000))
def test_no_pixel_is_judged_at_the_rim_of_an_inner_tile(length):
    for span in spans(range(length), 1024)[1:]:
        assert span.owned_from - span.start >= OVERLAP_PX // 2


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 10_000), st.floats(-5, 3) | st.just(np.nan))
def test_a_frame_over_the_threshold_has_defects_that_add_up_to_its_mask(height, width, seed, level):
    rng = np.random.default_rng(seed)
    spots = rng.uniform(0, 1.2, (cells(height, 8), cells(width, 8))).astype(np.float32)
    spots.flat[rng.integers(spots.size)] = 1.5
    found = outline(spots, rng.normal(level, 1, (cells(height, 2), cells(width, 2))), 1, (height, width), 0, None)
    assert found.score == 1.5
    assert found.count == len(found.defects) > 0
    assert sum(defect.area_px for defect in found.defects) == found.mask.sum()
    assert [defect.score for defect in found.defects] == sorted(
        (defect.score for defect in found.defects), reverse=True
    )
    assert all(one.x + one.width <= width and one.y + one.height <= height and one.score > 1 for one in found.defects)


def test_a_faint_defect_is_outlined_near_its_own_peak():
    spots, anomaly_map = np.zeros((4, 4), np.float32), np.full((16, 16), 0.3, np.float32)
    spots[1, [1, 3]], anomaly_map[4:10, 4:7], anomaly_map[5, 5] = 2, 0.85, 1.05
    (defect,) = outline(spots, anomaly_map, 1, (32, 32), 0, None).defects
    assert (defect.x, defect.y, defect.width, defect.height) == (8, 8, 6, 12)


def test_a_region_without_a_hot_spot_is_no_defect():
    spots, anomaly_map = np.full((4, 4), 0.5, np.float32), np.zeros((16, 16), np.float32)
    spots[0, 0], anomaly_map[1:3, 1:6], anomaly_map[10:14, 10:14] = 2, 2, 2
    (defect,) = outline(spots, anomaly_map, 1, (32, 32), 0, None).defects
    assert (defect.x, defect.y, defect.width, defect.height, defect.area_px) == (2, 2, 10, 4, 40)
    too_small = outline(spots, anomaly_map, 1, (32, 32), 41, None)
    assert (too_small.count, too_small.score, too_small.mask.any()) == (0, 0.5, False)
