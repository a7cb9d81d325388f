"""Checks that the 8-bit precision sees defects as well as full precision does."""

from collections.abc import Sequence

import numpy as np

from coilsight.inspection.tiling import spots_on_strip
from coilsight_training.bank.memory import Memory
from coilsight_training.good_frames import View

# Of the score that painted defects get in full precision. Each precision draws its own bank and so its own threshold,
# which alone can move this by a tenth.
MIN_SIGHT = 0.8


def painted_score(memory: Memory, threshold: float, damaged: Sequence[View]) -> float:
    """The median over tiles with painted defects, in multiples of the threshold."""
    scores = []
    for view in damaged:
        spots = memory.output("spots", view.frame, view.pixels, memory.path.encode(view.pixels))
        scores.append(spots[spots_on_strip(view.pixels.shape)].max())
    return float(np.median(scores)) / threshold
