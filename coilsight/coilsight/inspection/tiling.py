"""Cuts a frame of any size into the engine's fixed tiles, and stitches their maps together again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, product

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels

MAP_STRIDE = 2  # pixels to a cell of an engine's anomaly map
SPOT_STRIDE = 8  # pixels to a cell of its scores; tiles start on this lattice
OVERLAP_PX = 32

Map = NDArray[np.float32]
Extents = NDArray[np.int64]


def cells(length_px: int, stride: int) -> int:
    return -(-length_px // stride)


def spots_on_strip(shape: Sequence[int]) -> tuple[slice, slice]:
    """Those of a padded tile's spots that show any of a window of that shape."""
    return slice(cells(shape[0], SPOT_STRIDE)), slice(cells(shape[1], SPOT_STRIDE))


def patches_of_spots(spots: Sequence[int], tile: Sequence[int], grid: Sequence[int]) -> NDArray[np.intp]:
    """For a tile's first rows and columns of spots, the number of the patch that each one's middle lies in."""
    rows, columns = (
        (2 * np.arange(count) + 1) * SPOT_STRIDE * patches // (2 * side)
        for count, side, patches in zip(spots, tile, grid, strict=True)
    )
    return np.asarray(rows[:, None] * grid[1] + columns, np.intp)


@dataclass(frozen=True)
class Span:
    """A tile along one axis: the pixels that it sees, and those of them that it answers for."""

    start: int
    stop: int
    owned_from: int
    owned_to: int

    def in_frame(self, stride: int) -> slice:
        return slice(self.owned_from // stride, cells(self.owned_to, stride))

    def in_tile(self, stride: int) -> slice:
        return slice((self.owned_from - self.start) // stride, cells(self.owned_to - self.start, stride))


def spans(pixels: range, tile: int) -> list[Span]:
    """The fewest tiles that overlap enough, spread evenly. Neighbours meet in the middle of their overlap."""
    slack = cells(max(len(pixels) - tile, 0), SPOT_STRIDE)
    steps = cells(slack, (tile - OVERLAP_PX) // SPOT_STRIDE)
    starts = [pixels.start + slack * step // max(steps, 1) * SPOT_STRIDE for step in range(steps + 1)]
    middles = [(a + tile + b) // (2 * SPOT_STRIDE) * SPOT_STRIDE for a, b in pairwise(starts)]
    owned = pairwise([pixels.start, *middles, pixels.stop])
    return [Span(start, min(start + tile, pixels.stop), *part) for start, part in zip(starts, owned, strict=True)]


def stack(windows: Sequence[Pixels], tile: tuple[int, int], out: Pixels | None = None) -> tuple[Pixels, Extents]:
    """The networks' inputs: the tiles, and the height and width of each that is strip. The rest is its mirror image."""
    tiles = np.empty((len(windows), *tile), np.uint8) if out is None else out
    for window, padded in zip(windows, tiles, strict=True):
        below, beside = tile[0] - window.shape[0], tile[1] - window.shape[1]
        cv2.copyMakeBorder(window, 0, below, 0, beside, cv2.BORDER_REFLECT, dst=padded)
    return tiles, np.array([window.shape for window in windows], np.int64)


@dataclass(frozen=True)
class Tiling:
    frame: tuple[int, ...]  # its shape
    places: tuple[tuple[Span, Span], ...]

    @staticmethod
    @lru_cache(256)  # a camera's frames mostly share one
    def of(
        frame: tuple[int, ...], tile: tuple[int, int], rows: tuple[range, ...], columns: tuple[range, ...]
    ) -> "Tiling":
        """Covers where those rows and columns cross."""
        down, across = (
            [span for part in parts for span in spans(part, side)]
            for parts, side in zip((rows, columns), tile, strict=True)
        )
        return Tiling(frame, tuple(product(down, across)))

    def only(self, places: Sequence[tuple[Span, Span]]) -> "Tiling":
        return Tiling(self.frame, tuple(places))

    @cached_property
    def covered_fraction(self) -> float:
        owned = sum((y.owned_to - y.owned_from) * (x.owned_to - x.owned_from) for y, x in self.places)
        return owned / (self.frame[0] * self.frame[1])

    def shapes(self) -> list[tuple[int, int]]:
        return [(y.stop - y.start, x.stop - x.start) for y, x in self.places]

    def windows(self, pixels: Pixels) -> list[Pixels]:
        """Each tile's pixels before padding, as views."""
        return [pixels[y.start : y.stop, x.start : x.stop] for y, x in self.places]

    def stitch(self, maps: Sequence[Map], stride: int) -> Map:
        """Zero where no tile lies. Not to be written to, since it may be a view of one of the maps."""
        height, width = cells(self.frame[0], stride), cells(self.frame[1], stride)
        if len(maps) == 1 and self.covered_fraction == 1:
            return maps[0][:height, :width]
        whole = np.zeros((height, width), np.float32)
        for (y, x), one in zip(self.places, maps, strict=True):
            whole[y.in_frame(stride), x.in_frame(stride)] = one[y.in_tile(stride), x.in_tile(stride)]
        return whole
