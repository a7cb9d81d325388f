"""Scores the good frames as if each were new, and sets one precision's thresholds from that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coilsight.engines import Output
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE
from coilsight.recipes.bank import Rows
from coilsight.recipes.manifest import Thresholds
from coilsight.recipes.thresholds import frame_threshold
from coilsight_training.bank.memory import Memory
from coilsight_training.progress import track

# A map of plain distances is outlined at the level that a good frame's highest point stays under this often.
PEAK_QUANTILE = 0.85


@dataclass(frozen=True)
class Calibration:
    bank: Rows
    scores: NDArray[np.float64]
    thresholds: Thresholds


def _peaks(memory: Memory, output: Output, stride: int) -> dict[int, float]:
    peaks, frames = {}, memory.frames
    for frame in track(frames.kept, f"Calibrating ({memory.path.precision})"):
        tiles = zip(frames.windows(frame), memory.features_of(frame), strict=True)
        outputs = [memory.output(output, frame, window, features) for window, features in tiles]
        peaks[frame] = float(frames.tiling(frame).stitch(outputs, stride).max())
    return peaks


def score_frames(memory: Memory) -> dict[int, float]:
    return _peaks(memory, "spots", SPOT_STRIDE)


def calibrate(memory: Memory, scored: dict[int, float], rate: float, outline_level: float | None) -> Calibration:
    scores = np.array([scored[frame] for frame in memory.frames.kept])
    pixel = outline_level or float(np.quantile(list(_peaks(memory, "map", MAP_STRIDE).values()), PEAK_QUANTILE))
    return Calibration(memory.rows, scores, Thresholds(frame=frame_threshold(scores, rate), pixel=pixel))
