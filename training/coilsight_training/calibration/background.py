"""Learns in which columns a camera sees background, from the edges in its good frames."""

from collections.abc import Sequence

import numpy as np

NARROW_PX = 48
NARROW_SHARE = 0.1  # of the frames
# Tukey's fence, in interquartile ranges. It takes in all of a strip's wandering, and no frame with a dead lamp.
FENCE = 1.5
SLACK_PX = 8  # new frames wander a little further than any that were seen


def background_px(reaches: Sequence[float]) -> int:
    """From how far in each frame's background reaches at one side. That is 0 unless most frames show some."""
    values = np.array(reaches)
    if np.count_nonzero(values) <= len(values) / 2:
        return 0
    low, high = np.quantile(values, [0.25, 0.75])
    return int(values[values <= high + FENCE * (high - low) + SLACK_PX].max()) + SLACK_PX


def min_background_px(reaches: Sequence[Sequence[float]], learnt: Sequence[int]) -> int:
    """Where frames often have a narrow dark border that is no usual background, the networks learn it as surface."""
    values = np.array(reaches)
    narrow = ((values > learnt) & (values < NARROW_PX)).any(1)
    return NARROW_PX if narrow.mean() > NARROW_SHARE else 0
