"""Scores the good frames as if each were new, and sets one precision's thresholds from that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coilsight.inspection.tiling import MAP_STRIDE, patches_of_spots
from coilsight.recipes.bank import Rows
from coilsight.recipes.manifest import Thresholds
from coilsight.recipes.thresholds import frame_threshold
from coilsight_training.bank.memory import Memory
from coilsight_training.calibration.growing import Frames, Scored, growth_of, peak
from coilsight_training.progress import track

# A map of plain distances is outlined at the level that a good frame's highest point stays under this often.
PEAK_QUANTILE = 0.85
TOP_PATCHES = 24
MAX_TOP_FRAMES = 250


@dataclass(frozen=True)
class Calibration:
    bank: Rows
    peaks: NDArray[np.float64]  # the networks' own
    scores: NDArray[np.float64]  # with their growth
    thresholds: Thresholds
    # Of each frame's highest patches, from which `teach` tells what examples do to the scores of good frames.
    top_features: NDArray[np.float16]  # [frames, TOP_PATCHES, D]
    top_spots: NDArray[np.float32]  # [frames, TOP_PATCHES]


def score_frames(memory: Memory) -> Frames:
    scored, frames = {}, memory.frames
    for frame in track(frames.kept, f"Calibrating ({memory.path.precision})"):
        tiles = zip(frames.windows(frame), memory.features_of(frame), strict=True)
        scored[frame] = [
            Scored.of(memory.output("spots", frame, window, features), window) for window, features in tiles
        ]
    return scored


def _outline_level(memory: Memory) -> float:
    peaks, frames = [], memory.frames
    for frame in track(frames.kept, "Calibrating outlines"):
        tiles = zip(frames.windows(frame), memory.features_of(frame), strict=True)
        maps = [memory.output("map", frame, window, features) for window, features in tiles]
        peaks.append(frames.tiling(frame).stitch(maps, MAP_STRIDE).max())
    return float(np.quantile(peaks, PEAK_QUANTILE))


def _top_patches(memory: Memory, frame: int, tiles: Sequence[Scored]) -> tuple[Rows, NDArray[np.float32]]:
    network, features = memory.path.network, memory.features_of(frame)
    highest = np.full(features.shape[:2], -np.inf, np.float32)
    for own, tile in zip(highest, tiles, strict=True):
        np.maximum.at(own, patches_of_spots(tile.spots.shape, network.tile, network.grid), tile.spots)
    top = np.resize(np.argsort(-highest.ravel()), TOP_PATCHES)
    return features.reshape(highest.size, -1)[top], highest.ravel()[top]


def calibrate(memory: Memory, scored: Frames, rate: float, outline_level: float | None) -> Calibration:
    good = [scored[frame] for frame in memory.frames.calibrating]
    growth = growth_of(good)
    peaks, scores = (np.array([peak(tiles, own) for tiles in good]) for own in (None, growth))
    some = memory.frames.calibrating[:: 1 + (len(good) - 1) // MAX_TOP_FRAMES]
    features, spots = zip(*(_top_patches(memory, frame, scored[frame]) for frame in some), strict=True)
    pixel = outline_level or _outline_level(memory)
    thresholds = Thresholds(frame=frame_threshold(scores, rate), pixel=pixel, growth=growth)
    return Calibration(memory.rows, peaks, scores, thresholds, np.array(features, np.float16), np.array(spots))
