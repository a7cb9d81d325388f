"""From the scores of good frames to the threshold for a false-alarm rate."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

TAIL_FRACTION = 0.1
BULK_FRACTION = 1 / 6
FEW_FRAMES = 30
MIN_TAIL, MAX_TAIL = 8, 30
MAX_BEND_RATIO = 200  # the margin for few frames widens until the rate is this much rarer than the tail
MIN_ALARMS_TO_COUNT = 10


def can_count(frames: int, rate: float) -> bool:
    return frames * rate >= MIN_ALARMS_TO_COUNT


def frame_threshold(scores: NDArray[Any], rate: float) -> float:
    """Read off the scores where enough of them lie above it, and else extrapolated.

    The excesses over a high score are taken as exponential. Their scale is itself uncertain, and allowing for that
    gives the heavier tail of a Lomax distribution: the fewer the frames, the wider the margin. A tail that reaches into
    the bulk of the scores overstates the scale already, and so gets less of that margin. Far beyond the frames at hand,
    where the margin would swallow every defect, the tail goes on as a plain exponential.
    """
    ordered, count = np.sort(scores)[::-1].astype(float), len(scores)
    tail = min(max(math.ceil(TAIL_FRACTION * count), MIN_TAIL), MAX_TAIL, count - 1)
    ratio = (tail + 1) / (count + 1) / rate
    if can_count(count, rate) or ratio <= 1:
        return float(ordered[max(0, math.floor(rate * (count + 1)) - 1)])
    scale = (ordered[:tail] - ordered[tail]).mean()
    shape = tail * max(1, tail / (BULK_FRACTION * count))
    near = min(ratio, MAX_BEND_RATIO)
    extrapolated = ordered[tail] + scale * (shape * (near ** (1 / shape) - 1) + math.log(ratio / near))
    # A rate that is too strict to count never gets a lower threshold than the strictest that is not.
    return float(max(extrapolated, ordered[min(MIN_ALARMS_TO_COUNT - 1, tail)]))


def supported_rate(alarms: int, frames: int) -> float:
    """The rate that `alarms` among `frames` show, with 95% confidence, not to be exceeded (Clopper-Pearson)."""
    counts = np.arange(alarms + 1)
    log_ways = np.array([math.log(math.comb(frames, count)) for count in range(alarms + 1)])
    low, high = 0.0, 1.0
    for _ in range(50):
        rate = (low + high) / 2
        as_few = np.exp(log_ways + counts * math.log(rate) + (frames - counts) * math.log1p(-rate)).sum()
        low, high = (rate, high) if as_few > 0.05 else (low, rate)
    return high


def explain(scores: NDArray[Any], rate: float) -> str:
    """`scores` are in multiples of the threshold."""

    def per_coil(share: float) -> str:
        return (
            f"{100 * share:.3g}% ({share * 100_000:,.4g} per 100,000 frames)"
            if share < 0.01
            else f"{share:.1%} ({share * 100_000:,.0f} per 100,000 frames)"
        )

    frames, alarms = len(scores), int((scores > 1).sum())
    text = f"The threshold is set for a false-alarm rate of {per_coil(rate)}. "
    if not can_count(frames, rate):
        text += f"That is extrapolated: counting it would take {math.ceil(MIN_ALARMS_TO_COUNT / rate):,} good frames. "
    if frames < FEW_FRAMES:
        text += "So few frames call for a wide margin, under which real defects can pass: fit on 60 or more. "
    return text + (
        f"Of the {frames:,} at hand, {alarms} would alarm, which by itself supports a rate of at most "
        f"{per_coil(supported_rate(alarms, frames))}, with 95% confidence."
    )
