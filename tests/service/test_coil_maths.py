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


def test_a_roll_is_found_among_strays_with_some_of_its_marks_missed():
    rng = np.random.default_rng(0)
    marks = 3 + 1.885 * np.flatnonzero(rng.random(200) > 0.2) + rng.normal(0, 0.002)
    along = np.concatenate([marks, rng.uniform(0, 400, 2000)])
    across = np.concatenate([rng.normal(605, 2, len(marks)), rng.uniform(0, 1600, 2000)])
    ((period, members),) = find_periods(along, across)
    assert period == pytest.approx(1.885, rel=0.002)
    assert np.mean(members < len(marks)) > 0.95


@pytest.mark.parametrize("count", [30, 300, 5000])
def test_random_defects_have_no_period(count):
    rng = np.random.default_rng(count)
    assert find_periods(rng.uniform(0, 2000, count), rng.uniform(0, 1600, count)) == []
