"""Checks that the 8-bit precision sees defects as well as full precision does."""

from collections.abc import Sequence

import numpy as np

from coilsight_training.bank.memory import Memory
from coilsight_training.good_frames import View

# Of the score that painted defects get in full precision. Each precision draws its own bank and so its own threshold,
# which alone can move this by a tenth.
MIN_SIGHT = 0.8


def painted_score(memory: Memory, threshold: float, damaged: Sequence[View]) -> float:
    """The median over tiles with painted defects, in multiples of the threshold."""
    return float(np.median([memory.score(view.frame, view.pixels) for view in damaged])) / threshold
