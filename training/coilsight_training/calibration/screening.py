"""Finds the few frames among the good ones that are unlikely to be good."""

import numpy as np

from coilsight_training.bank.memory import Memory

MIN_FRAMES = 8  # fewer say too little about the spread
ODD_SPREADS = 6.0  # good frames' scores have a long tail, which must stay in to set the threshold
MIN_ODD_RATIO = 1.25  # to the median, for frames so alike that their spread is next to nothing
ODD_FRACTION = 0.02  # at most this share, plus the next number, is left out at once
ODD_EXTRA = 2


def odd_ones(scores: dict[int, float]) -> list[int]:
    values = np.array(list(scores.values()))
    if len(values) < MIN_FRAMES:
        return []
    median, high = np.quantile(values, [0.5, 0.85])  # one standard deviation apart, were the scores normal
    limit = max(median + ODD_SPREADS * (high - median), MIN_ODD_RATIO * median)
    worst = sorted(scores, key=scores.__getitem__, reverse=True)[: ODD_EXTRA + int(ODD_FRACTION * len(values))]
    return [frame for frame in worst if scores[frame] > limit]


def leave_out_odd_ones(memory: Memory, scores: dict[int, float]) -> None:
    for frame in odd_ones(scores):
        memory.frames.leave_out(frame, "it looks defective beside the others")
        memory.forget(frame)
