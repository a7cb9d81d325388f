"""Measures how much higher good strip scores in a tile that is cut short."""

from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.inspection.cuts import CutAllowance
from coilsight.recipes.thresholds import frame_threshold
from coilsight_training.bank.memory import Memory
from coilsight_training.progress import track

HALVINGS = (0, 0.25, 1, 2, 3.5, 6), (0, 0.25, 0.6, 1, 1.5, 2, 3, 4.5, 6)  # of a tile's height, and of its width
# Each costs a pass through the backbone. Every frame with an edge is narrow, and few frames are short.
NARROW_CUTS_A_SIZE, SHORT_CUTS_A_SIZE = 6, 2
WHOLE_QUANTILE = 0.05  # a tile counts as whole when it is as large as all but this share of the good frames' own
SPREAD = 0.2  # in halvings, around each size: scores also depend on where in a patch the cut falls
RATE = 0.01  # the false-alarm rate at which cut tiles are brought level with whole ones


def cut_allowance(memory: Memory, scores: NDArray[np.float64], rng: Generator) -> CutAllowance:
    """Cuts good tiles to each size, and finds how far over the threshold their own threshold would lie.

    The scores of cut tiles spread more as well as lying higher, about in proportion.
    """
    frames = memory.frames
    shapes = [shape for frame in frames.kept for shape in frames.tiling(frame).shapes()]
    whole = np.quantile(shapes, WHOLE_QUANTILE, axis=0, method="higher")

    def score(halvings: tuple[float, float]) -> float:
        about = np.array(halvings) + rng.uniform(-SPREAD, SPREAD, 2) * (np.array(halvings) > 0)
        frame, (height, width) = int(rng.choice(frames.kept)), np.ceil(whole / 2**about).astype(int)
        windows = frames.windows(frame)
        return memory.score(frame, windows[rng.integers(len(windows))][:height, :width])

    sizes = track(list(product(*HALVINGS))[1:], "Calibrating cut frames")
    means = [
        np.mean([score(size) for _ in range(SHORT_CUTS_A_SIZE if size[0] else NARROW_CUTS_A_SIZE)]) for size in sizes
    ]
    rise = np.maximum(np.array([0, *means]) / scores.mean() - 1, 0)
    excess = (rise * frame_threshold(scores, RATE)).reshape(len(HALVINGS[0]), -1).round(4)
    return CutAllowance((int(whole[0]), int(whole[1])), tuple(map(tuple, excess.tolist())), HALVINGS)
