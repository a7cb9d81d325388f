import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coilsight_service.line.gaps import find_gaps
from coilsight_service.line.merging import REACH_MM, merge, with_fade
from coilsight_service.line.periods import find_periods


@given(
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 60), st.integers(0, 60), st.integers(0, 10)), max_size=25)
)
def test_merging_joins_exactly_the_boxes_that_a_chain_connects(parts):
    boxes = np.array([(y, y + length, x, x + width) for y, length, x, width in parts], float).reshape(-1, 4)
    near = (boxes[:, None, ::2] <= boxes[None, :, 1::2] + REACH_MM).all(2)
    connected = np.linalg.matrix_power((near & near.T).astype(float), 32) > 0
    labels = merge(boxes, np.zeros(len(boxes), int))
    assert np.array_equal(labels[:, None] == labels, connected)


def test_a_scratch_is_joined_across_a_faint_stretch_and_two_spots_are_not():
    boxes = np.array([[0, 200, 50, 53], [230, 400, 52, 55], [0, 8, 300, 308], [20, 28, 300, 308]], float)
    assert merge(with_fade(boxes), np.zeros(4, int)).tolist() == [0, 0, 1, 2]
    assert merge(with_fade(boxes), np.arange(4)).tolist() == [0, 1, 2, 3]


def test_many_defects_at_one_spot_take_little_memory():
    corners = np.random.default_rng(0).uniform(0, 4, (10_000, 2))
    tracemalloc.start()
    labels = merge(corners.repeat(2, 1) + np.array([0, 3, 0, 3]), np.zeros(10_000, int))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (set(labels), peak < 10e6) == ({0}, True)


BOXES = st.lists(st.tuples(st.integers(-2, 12), st.integers(0, 6), st.integers(-2, 8), st.integers(0, 6)), max_size=8)


@given(BOXES, BOXES)
def test_gaps_are_exactly_the_strip_that_was_not_inspected(inspected, undecided):
    truth, layers = np.full((12, 8), "missed", object), []
    for name, parts in (("undecided", undecided), ("", inspected)):
        layers.append(np.array([(y, y + length, x, x + width) for y, length, x, width in parts], float).reshape(-1, 4))
        for top, bottom, left, right in layers[-1].clip(0).astype(int):
            truth[top:bottom, left:right] = name
    found = np.full((12, 8), "", object)
    for top, bottom, left, right, why in find_gaps(layers[1], {"undecided": layers[0]}, 12, (0, 8), 0.02):
        found[int(top) : int(bottom), int(left) : int(right)] += why
    assert found.tolist() == truth.tolist()


def test_encoder_jitter_is_no_gap():
    assert find_gaps(np.array([[0, 1, 0, 9], [1.01, 2.01, 0, 9], [2, 3, 0, 9]]), {}, 3.01, (0, 9), 0.02) == []


def roll(rng, turns, found=1.0, sway_mm=0, jitter_m=0.001, period_m=1.885):
    along = 3 + period_m * np.flatnonzero(rng.random(turns) < found)
    across = 605 + sway_mm * np.sin(along / 7) + rng.normal(0, 1.5, len(along))
    return along + rng.normal(0, jitter_m, len(along)), across


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("marks", "strays", "lane_mm"),
    [
        ({"turns": 200, "found": 0.8}, 2000, (0, 1600)),
        ({"turns": 100, "found": 0.33}, 0, (0, 1600)),
        ({"turns": 20}, 40, (595, 615)),
        ({"turns": 200, "sway_mm": 30}, 0, (0, 1600)),
        ({"turns": 200, "found": 0.33, "sway_mm": 30}, 1000, (0, 1600)),
        ({"turns": 200, "found": 0.5, "jitter_m": 0.008}, 300, (0, 1600)),
        ({"turns": 5}, 0, (0, 1600)),
    ],
)
def test_a_roll_is_found_once_with_marks_missed_among_strays_and_on_wandering_strip(seed, marks, strays, lane_mm):
    rng = np.random.default_rng(seed)
    along, across = roll(rng, **marks)
    others = rng.uniform(0, 1.885 * marks["turns"], strays), rng.uniform(*lane_mm, strays)
    ((period, members),) = find_periods(np.append(along, others[0]), np.append(across, others[1]))
    assert period == pytest.approx(1.885, rel=0.002)
    assert min(np.mean(members < len(along)), np.sum(members < len(along)) / len(along)) > 0.75


def test_two_rolls_in_one_lane_are_told_apart():
    rng = np.random.default_rng(0)
    both = np.concatenate([roll(rng, 100, 0.6), roll(rng, 150, 0.6, period_m=1.257)], 1)
    assert sorted(period for period, _ in find_periods(*both)) == pytest.approx([1.257, 1.885], rel=0.002)


@pytest.mark.parametrize(("count", "width_mm", "cluster"), [(30, 20, 1), (300, 20, 1), (5000, 1600, 1), (100, 200, 30)])
def test_random_defects_have_no_period(count, width_mm, cluster):
    rng = np.random.default_rng(count)
    middles = rng.uniform(0, [2000, width_mm], (count, 2)).repeat(cluster, 0)
    assert find_periods(*(middles + rng.normal(0, [0.05, 10], middles.shape)).T) == []
