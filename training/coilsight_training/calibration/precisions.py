"""Checks that the 8-bit precision sees defects as well as full precision does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coilsight_training.bank.memory import Memory
from coilsight_training.good_frames import View

# Of the score that painted defects get in full precision. Each precision draws its own bank, which alone can move
# this by a tenth.
MIN_SIGHT = 0.8


def painted_score(memory: Memory, good_peaks: NDArray[np.float64], damaged: Sequence[View]) -> float:
    """The median over tiles with painted defects, in multiples of the good frames' median."""
    return float(np.median([memory.score(view.frame, view.pixels) for view in damaged])) / float(np.median(good_peaks))
