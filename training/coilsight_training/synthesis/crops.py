"""Batches of crops from the pool, for GalvaNet."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.masks import Mask
from coilsight_training.synthesis.generator import AnomalyGenerator, random_sizes

CUT_SHARE = 0.7
SPECK_PX = 3, 14
# Judged by contrast more than by grain: spangle has faint islands of its own, and a speck may lie on a grain's border.
SPECKS = AnomalyGenerator(
    ("ellipse", "ellipse", "scratch"), ("gray", "lump", "lump", "lump"), soft=True, visible=1, min_contrast=0.22
)


@dataclass(frozen=True)
class Source:
    """A tile of the pool as GalvaNet sees it. Its image channel is `pixels * gain + offset`."""

    pixels: Pixels
    gain: float
    offset: float
    anomaly_map: NDArray[np.float16]
    truth: Mask


class Crops:
    """Half of the crops hold a defect, each defect as often as any other, whatever its size.

    With `specks`, the others get fresh ones. Those barely move the coarse map, so the backbone need not see them.
    """

    def __init__(self, sources: Sequence[Source], side: int, specks: bool, rng: Generator) -> None:
        self._sources, self._side, self._specks, self._rng = sources, side, specks, rng
        self._defects = [(source, points) for source in sources for points in self._points_of_defects(source.truth)]

    def _points_of_defects(self, truth: Mask) -> list[NDArray[np.intp]]:
        _, labels, stats, _ = cv2.connectedComponentsWithStats(truth.view(np.uint8))
        return [
            np.argwhere(labels[y : y + height, x : x + width] == label)[:: 1 + area // 256] + np.array([y, x])
            for label, (x, y, width, height, area) in enumerate(stats[1:], 1)
        ]

    def batch(self, size: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Inputs [B, 2, side, side] and true masks of the same shape: of the pool's defects, and of fresh specks."""
        rng, side = self._rng, self._side
        inputs, truths = np.zeros((2, size, 2, side, side), np.float32)
        for slot in range(size):
            if slot % 2 and self._defects:
                source, points = self._defects[rng.integers(len(self._defects))]
                centre = points[rng.integers(len(points))]
            else:
                source = self._sources[int(rng.integers(len(self._sources)))]
                centre = rng.integers(source.pixels.shape)
            top, left = np.maximum(centre - rng.integers(side, size=2), 0)
            # Beside padding, a sliver of good strip looks like a speck, so most crops end short, as a cut tile does.
            rows, columns = side - rng.integers(side // 4, size=2) * (rng.random() < CUT_SHARE)
            window = np.s_[top : top + rows, left : left + columns]
            pixels, truth = source.pixels[window], source.truth[window]
            height, width = pixels.shape
            if self._specks and not slot % 2:
                pixels, truths[slot, 1, :height, :width] = SPECKS.paint(rng, pixels, random_sizes(rng, 5, *SPECK_PX))
            inputs[slot, 0, :height, :width] = pixels * np.float32(source.gain) + source.offset
            inputs[slot, 1, :height, :width] = source.anomaly_map[window]
            truths[slot, 0, :height, :width] = truth
        return inputs, truths
