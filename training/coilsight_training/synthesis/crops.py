"""Batches of crops from the pool, for GalvaNet and for the speck network."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.masks import Mask
from coilsight_training.progress import track
from coilsight_training.synthesis.generator import AnomalyGenerator, random_sizes

# Beside padding, a sliver of good strip looks like a speck, so most crops end short, as a cut tile does.
CUT_SHARE = 0.7
POINTS_A_DEFECT = 256  # enough to centre crops anywhere on it
SPECK_PX = 3, 14
SPECKS_A_CROP = 5
# Judged by contrast more than by grain: spangle has faint islands of its own, and a speck may lie on a grain's border.
SPECKS = AnomalyGenerator(
    ("ellipse", "ellipse", "scratch"), ("gray", "lump", "lump", "lump"), soft=True, visible=1, min_contrast=0.22
)

Window = tuple[slice, slice]
Batch = tuple[NDArray[np.float32], NDArray[np.float32]]


@dataclass(frozen=True)
class Source:
    """A tile of the pool as the small networks see it. Its image channel is `pixels * gain + offset`."""

    pixels: Pixels
    gain: float
    offset: float
    anomaly_map: NDArray[np.float16]
    truth: Mask

    def image(self, pixels: Pixels) -> NDArray[np.floating]:
        return pixels * np.float32(self.gain) + self.offset


@dataclass(frozen=True)
class Crop:
    source: Source
    window: Window
    pixels: Pixels
    specks: Mask | None = None  # painted after the backbone saw the tile, and so not in its coarse map


def _points_of_defects(truth: Mask) -> list[NDArray[np.intp]]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(truth.view(np.uint8))
    return [
        np.argwhere(labels[y : y + height, x : x + width] == label)[:: 1 + area // POINTS_A_DEFECT] + np.array([y, x])
        for label, (x, y, width, height, area) in enumerate(stats[1:], 1)
    ]


def _stacked(layers: Sequence[Sequence[NDArray[Any] | None]], side: int) -> NDArray[np.float32]:
    """[B, layers, side, side], with zeros where a crop ends short or lacks a layer."""
    batch = np.zeros((len(layers), len(layers[0]), side, side), np.float32)
    for slot, own in zip(batch, layers, strict=True):
        for channel, layer in zip(slot, own, strict=True):
            if layer is not None:
                channel[: layer.shape[0], : layer.shape[1]] = layer
    return batch


class Crops:
    """Painting specks costs more than a training step, so `painted` crops get them once, and are shown many times."""

    def __init__(self, sources: Sequence[Source], side: int, painted: int, rng: Generator) -> None:
        self._sources, self._side, self._rng = sources, side, rng
        self._defects = [(source, points) for source in sources for points in _points_of_defects(source.truth)]
        self._painted = []
        for _ in track(range(painted), "Painting specks") if painted else ():
            crop = self._anywhere()
            pixels, specks = SPECKS.paint(rng, crop.pixels, random_sizes(rng, SPECKS_A_CROP, *SPECK_PX))
            self._painted.append(replace(crop, pixels=pixels, specks=specks))

    def drawn_with(self, rng: Generator) -> "Crops":
        """The same crops in an order of their own, for a network that trains at the same time as another."""
        other = copy.copy(self)
        other._rng = rng
        return other

    def for_galvanet(self, size: int) -> Batch:
        """The image and the coarse map [B, 2, side, side], and the true mask [B, 1, side, side].

        Half of the crops hold a defect. The others hold specks, which count as good strip here: they teach GalvaNet
        to draw only what the backbone has seen too.
        """
        crops = [self._on_defect() if slot % 2 else self._with_specks() for slot in range(size)]
        inputs = [(one.source.image(one.pixels), one.source.anomaly_map[one.window]) for one in crops]
        return _stacked(inputs, self._side), _stacked([[one.source.truth[one.window]] for one in crops], self._side)

    def for_speck_net(self, size: int) -> Batch:
        """The image [B, 1, side, side], and true masks [B, 2, side, side] of the pool's defects and of the specks.

        Half of the crops hold specks. The others are new each time, since rare spots of good strip are the hard part.
        """
        images, truths = [], []
        for slot in range(size):
            crop, (down, across) = self._with_specks() if slot % 2 else self._anywhere(), self._rng.choice((1, -1), 2)
            flip = np.s_[::down, ::across]
            images.append([crop.source.image(crop.pixels)[flip]])
            truths.append([crop.source.truth[crop.window][flip], None if crop.specks is None else crop.specks[flip]])
        return _stacked(images, self._side), _stacked(truths, self._side)

    def _around(self, source: Source, centre: NDArray[np.integer]) -> Crop:
        rng, side = self._rng, self._side
        top, left = np.maximum(centre - rng.integers(side, size=2), 0)
        rows, columns = side - rng.integers(side // 4, size=2) * (rng.random() < CUT_SHARE)
        window = np.s_[top : top + rows, left : left + columns]
        return Crop(source, window, source.pixels[window])

    def _anywhere(self) -> Crop:
        source = self._sources[int(self._rng.integers(len(self._sources)))]
        return self._around(source, self._rng.integers(source.pixels.shape))

    def _on_defect(self) -> Crop:
        """Each defect comes as often as any other, whatever its size."""
        if not self._defects:
            return self._anywhere()
        source, points = self._defects[self._rng.integers(len(self._defects))]
        return self._around(source, points[self._rng.integers(len(points))])

    def _with_specks(self) -> Crop:
        return self._painted[self._rng.integers(len(self._painted))] if self._painted else self._anywhere()
