"""Measures how much higher good strip scores in a tile that is cut short."""

from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.inspection.cuts import HALVINGS, CutAllowance
from coilsight.inspection.tiling import spots_on_strip
from coilsight_training.bank.memory import Memory
from coilsight_training.progress import track

CUTS_A_SIZE = 3  # each costs a pass through the backbone
WHOLE_QUANTILE = 0.05  # a tile counts as whole when it is as large as all but this share of the good frames' own
TARGET_QUANTILE = 0.75  # lower would also take off what is only the noise of so few cuts


def cut_allowance(memory: Memory, scores: NDArray[np.float64], rng: Generator) -> CutAllowance:
    """Cuts good tiles to each size, and brings their mean score down to the whole frames' upper quartile."""
    frames = memory.frames
    shapes = [shape for frame in frames.kept for shape in frames.tiling(frame).shapes()]
    whole = np.quantile(shapes, WHOLE_QUANTILE, axis=0, method="higher")

    def score(halvings: tuple[float, float]) -> float:
        frame, (height, width) = int(rng.choice(frames.kept)), np.ceil(whole / 2 ** np.array(halvings)).astype(int)
        window = frames.windows(frame)[0][:height, :width]
        spots = memory.output("spots", frame, window, memory.path.encode(window))
        return float(spots[spots_on_strip(window.shape)].max())

    sizes = track(list(product(*HALVINGS))[1:], "Calibrating cut frames")
    means = np.array([0, *(np.mean([score(size) for _ in range(CUTS_A_SIZE)]) for size in sizes)])
    excess = np.maximum(means - np.quantile(scores, TARGET_QUANTILE), 0).reshape(len(HALVINGS[0]), -1).round(4)
    return CutAllowance((int(whole[0]), int(whole[1])), tuple(map(tuple, excess.tolist())))
