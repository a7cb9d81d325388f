"""Checks that the 8-bit precision sees defects as well as full precision does."""

from collections.abc import Sequence

import numpy as np

from coilsight.inspection.tiling import spots_on_strip
from coilsight_training.bank.memory import Memory
from coilsight_training.good_frames import View

# Of the score that painted defects get in full precision. On the measured sets, 8 bits keep 97% or more.
MIN_SIGHT = 0.9


def painted_score(memory: Memory, threshold: float, damaged: Sequence[View]) -> float:
    """The median over tiles with painted defects, in multiples of the threshold."""
    scores = [
        memory.output("spots", view.frame, view.pixels, memory.path.encode(view.pixels))[
            spots_on_strip(view.pixels.shape)
        ].max()
        for view in damaged
    ]
    return float(np.median(scores)) / threshold
