"""Scores the good frames as if each were new, to find the odd ones and to set the thresholds."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from coilsight.exposure import Exposure
from coilsight.tiling import MAP_STRIDE, SPOT_STRIDE, cells
from coilsight_models.patch_features import PatchFeatures
from coilsight_models.refined_scoring import BlendingScorer
from coilsight_models.scoring import Scorer, distances
from coilsight_training.device import tile_inputs
from coilsight_training.memory import Memory, patches_on_strip
from coilsight_training.progress import track

ODD_SPREADS = 6.0
ODD_FRACTION = 0.02
MIN_FRAMES_TO_SCREEN = 8
SPECK_FRAMES = 64


@dataclass(frozen=True)
class Scored:
    score: float
    map_peak: float
    exposures: list[Exposure]


def odd_ones(scores: dict[int, float]) -> list[int]:
    """The few frames that score so far above the rest that they are unlikely to be good."""
    values = np.array(list(scores.values()))
    if len(values) < MIN_FRAMES_TO_SCREEN:
        return []
    median, high = np.quantile(values, [0.5, 0.85])  # one standard deviation apart, were the scores normal
    limit = max(median + ODD_SPREADS * (high - median), 1.25 * median)
    worst = sorted(scores, key=scores.__getitem__, reverse=True)[: 2 + int(ODD_FRACTION * len(values))]
    return [frame for frame in worst if scores[frame] > limit]


def leave_out_odd_ones(memory: Memory, scores: dict[int, float]) -> None:
    for frame in odd_ones(scores):
        memory.frames.leave_out(frame, "it looks defective beside the others")
        memory.forget(frame)


@torch.no_grad()
def patch_distances(network: PatchFeatures, memory: Memory, frame: int) -> NDArray[np.float32]:
    features = memory.features_of(frame)
    tiles = distances(features, *memory.search_without(frame, features)).cpu()
    shapes = [(y.stop - y.start, x.stop - x.start) for y, x in memory.frames.tiling(frame).places]
    return torch.cat(
        [tile[patches_on_strip(network, shape)] for tile, shape in zip(tiles, shapes, strict=True)]
    ).numpy()


@torch.no_grad()
def score_frames(scorer: Scorer, memory: Memory) -> dict[int, Scored]:
    scored = {}
    for frame in track(memory.frames.kept, "Calibrating"):
        windows, tiling, features = memory.frames.windows(frame), memory.frames.tiling(frame), memory.features_of(frame)
        nearest, bank = memory.search_without(frame, features)
        outputs = [
            scorer(*tile_inputs([window], scorer.tile), features[at : at + 1], nearest[at : at + 1], bank)
            for at, window in enumerate(windows)
        ]
        maps, spots = (list(torch.cat(output).cpu().numpy()) for output in zip(*outputs, strict=True))
        scored[frame] = Scored(
            float(tiling.stitch(spots, SPOT_STRIDE).max()),
            float(tiling.stitch(maps, MAP_STRIDE).max()),
            [Exposure.measure(window) for window in windows],
        )
    return scored


@torch.no_grad()
def speck_level(scorer: BlendingScorer, memory: Memory) -> float:
    """Some good surfaces are full of specks. A speck counts only as far as it stands out from theirs."""
    peaks = []
    for frame in memory.frames.kept[:: 1 + len(memory.frames.kept) // SPECK_FRAMES]:
        features, window = memory.features_of(frame)[:1], memory.frames.windows(frame)[0]
        deviation = scorer.deviation(features, *memory.search_without(frame, features))
        specks = scorer.masks(*tile_inputs([window], scorer.tile), deviation)[1]
        peaks.append(
            float(specks[0, : cells(window.shape[0], SPOT_STRIDE), : cells(window.shape[1], SPOT_STRIDE)].max())
        )
    return float(np.quantile(peaks, 0.85))
