"""Scores the good frames as if each were new, to find the odd ones and to set the thresholds."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.inspection.cuts import HALVINGS, CutAllowance
from coilsight.inspection.exposure import Exposure
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE, spots_on_strip
from coilsight_models.blending import BlendingScorer
from coilsight_models.patch_features import PatchFeatures
from coilsight_models.scoring import Scorer, distances
from coilsight_training.bank.memory import Memory, encode, patches_on_strip
from coilsight_training.networks.device import tile_inputs
from coilsight_training.progress import track

ODD_SPREADS = 6.0
ODD_FRACTION = 0.02
MIN_FRAMES_TO_SCREEN = 8
SPECK_FRAMES = 64
CUTS_A_SIZE = 3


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
    shapes = memory.frames.tiling(frame).shapes()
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
        specks = scorer.spots(scorer.masks(*tile_inputs([window], scorer.tile), deviation)[1])
        peaks.append(float(specks[0][spots_on_strip(window.shape)].max()))
    return float(np.quantile(peaks, 0.85))


@torch.no_grad()
def cut_allowance(
    network: PatchFeatures, scorer: Scorer, memory: Memory, scores: NDArray[np.float64], rng: Generator
) -> CutAllowance:
    """Cuts good tiles to each size, and brings their mean score down to the whole frames' upper quartile."""
    frames = memory.frames
    shapes = [shape for frame in frames.kept for shape in frames.tiling(frame).shapes()]
    whole = np.quantile(shapes, 0.05, axis=0, method="higher")

    def score(halvings: tuple[float, float]) -> float:
        frame, (height, width) = int(rng.choice(frames.kept)), np.ceil(whole / 2 ** np.array(halvings)).astype(int)
        window = frames.windows(frame)[0][:height, :width]
        features = encode(network, window)[None]
        spots = scorer(*tile_inputs([window], scorer.tile), features, *memory.search_without(frame, features))[1]
        return float(spots[0][spots_on_strip(window.shape)].max())

    sizes = track(list(product(*HALVINGS))[1:], "Calibrating cut frames")
    means = np.array([0, *(np.mean([score(size) for _ in range(CUTS_A_SIZE)]) for size in sizes)])
    excess = np.maximum(means - np.quantile(scores, 0.75), 0).reshape(len(HALVINGS[0]), -1).round(4)
    return CutAllowance((int(whole[0]), int(whole[1])), tuple(map(tuple, excess.tolist())))
