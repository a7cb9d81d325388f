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
    labels = merge(boxes)
    assert np.array_equal(labels[:, None] == labels, connected)


def test_a_scratch_is_joined_across_a_faint_stretch_and_two_spots_are_not():
    boxes = np.array([[0, 200, 50, 53], [230, 400, 52, 55], [0, 8, 300, 308], [20, 28, 300, 308]], float)
    assert merge(with_fade(boxes)).tolist() == [0, 0, 2, 3]


@given(st.lists(st.sampled_from(["seen", "missed", "undecided"]), max_size=20))
def test_gaps_are_exactly_the_strip_that_was_not_inspected(states):
    rows = [(at, 1, state == "undecided") for at, state in enumerate(states) if state != "missed"]
    found = ["seen"] * len(states)
    for first, last, why in find_gaps(np.array(rows[::-1], float).reshape(-1, 3), len(states)):
        found[int(first) : int(last)] = [why] * int(last - first)
    assert found == states


def test_encoder_jitter_is_no_gap_and_an_unknown_length_is_the_usual_step():
    assert find_gaps(np.array([[0, 1, 0], [1.01, 1, 0], [2, 1, 0]]), 3.01) == []
    assert find_gaps(np.array([[at, np.nan, 0] for at in (0, 1, 2, 5, 6)]), None) == [(3, 5, "missed")]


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
