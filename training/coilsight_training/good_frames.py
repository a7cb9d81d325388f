"""The frames that a recipe learns from. They stay on disk, so that their number does not count against memory."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.errors import InputError
from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels
from coilsight.inspection.exposure import Exposure, ExposureRange
from coilsight.inspection.strip import Strip, find_strip
from coilsight.inspection.tiling import OVERLAP_PX, Tiling, cells
from coilsight_training.progress import track
from coilsight_training.settings import Settings

MIN_FRAMES = 3
TILE_STEP_PX = 32
MIN_TILE_PX = 64
MAX_TILE_PIXELS = 1056 * 1056
TWIN_CORRELATION = 0.6
NARROW_BACKGROUND_PX = 48
CACHED_PIXELS = 2**27  # the frames last read are kept, since `fit` returns to each many times


def choose_tile(shapes: Sequence[tuple[int, ...]]) -> tuple[int, int]:
    """What nearly all frames fit in, or its even parts if that is over about a megapixel."""
    # A few odd frames, however large, must not set the scale for all.
    usual = np.minimum(np.quantile(shapes, 0.95, axis=0, method="lower"), 2 * np.median(shapes, axis=0))
    parts = np.ones(2, int)
    while True:
        sides = (usual + (parts - 1) * OVERLAP_PX) / parts
        height, width = (max(MIN_TILE_PX, cells(int(np.ceil(side)), TILE_STEP_PX) * TILE_STEP_PX) for side in sides)
        if height * width <= MAX_TILE_PIXELS:
            return height, width
        parts[int(width >= height)] += 1


def _fingerprint(pixels: Pixels) -> NDArray[np.float32]:
    """The fine pattern of a thumbnail, which survives another exposure of the same spot."""
    small = cv2.resize(pixels, (48, 48), interpolation=cv2.INTER_AREA).astype(np.float32)
    pattern = (small - cv2.GaussianBlur(small, (0, 0), 1.5))[4:-4, 4:-4].ravel()
    return np.asarray(pattern / (np.linalg.norm(pattern) + 1e-6), np.float32)


def _min_background(layouts: dict[int | None, list[Strip]]) -> int | None:
    """Where good frames often have a narrow dark border, the networks learn it, and so get to inspect the rim too."""
    if None in layouts:
        return None
    narrow = np.mean([a != b for a, b in zip(layouts[0], layouts[NARROW_BACKGROUND_PX], strict=True)])
    return NARROW_BACKGROUND_PX if narrow > 0.1 else 0


@dataclass(frozen=True)
class View:
    """One tile of one frame."""

    frame: int
    pixels: Pixels


class GoodFrames:
    def __init__(self, paths: Sequence[Path], settings: Settings) -> None:
        self._bit_depth = settings.bit_depth
        self.paths: list[Path] = []
        self.left_out: dict[Path, str] = {}
        self.shapes: list[tuple[int, ...]] = []
        seen: dict[bytes, Path] = {}
        fingerprints = []
        layouts: dict[int | None, list[Strip]] = (
            {0: [], NARROW_BACKGROUND_PX: []} if settings.strip_edges else {None: []}
        )
        for path in track(paths, "Reading frames"):
            pixels = self._read(path)
            if blindness := Exposure.measure(pixels).blindness():
                self.left_out[path] = f"it is {blindness}"
            elif (first := seen.setdefault(hashlib.sha1(pixels.data).digest(), path)) != path:
                self.left_out[path] = f"it is a copy of {first.name}"
            else:
                self.paths.append(path)
                self.shapes.append(pixels.shape)
                fingerprints.append(_fingerprint(pixels))
                for min_background_px, strips in layouts.items():
                    strips.append(find_strip(pixels, min_background_px, settings.ignore_columns))
        if len(self.paths) < MIN_FRAMES:
            example = "".join(f" ({path.name}: {why})" for path, why in list(self.left_out.items())[:1])
            raise InputError(
                f"fit needs {MIN_FRAMES} or more different good frames, and found {len(self.paths)}{example}"
            )
        self._fingerprints = np.stack(fingerprints)
        self.min_background_px = _min_background(layouts)
        self._strips = layouts[self.min_background_px]
        for path, strip in zip(self.paths, self._strips, strict=True):
            if not strip.columns:
                raise InputError(f"{path} shows no strip outside ignore_columns")
        widths = (max(map(len, strip.columns)) for strip in self._strips)
        self.tile = choose_tile([(shape[0], width) for shape, width in zip(self.shapes, widths, strict=True)])
        self.kept = list(range(len(self.paths)))
        self._read_again = lru_cache(CACHED_PIXELS // max(map(math.prod, self.shapes)))(self._read)

    def _read(self, path: Path) -> Pixels:
        return Frame.read(path, bit_depth=self._bit_depth).pixels

    def leave_out(self, frame: int, why: str) -> None:
        self.kept.remove(frame)
        self.left_out[self.paths[frame]] = why

    def tiling(self, frame: int) -> Tiling:
        return Tiling.of(self.shapes[frame], self.tile, self._strips[frame].columns)

    def windows(self, frame: int) -> list[Pixels]:
        return self.tiling(frame).windows(self._read_again(self.paths[frame]))

    def exposure_range(self) -> ExposureRange:
        return ExposureRange.of([Exposure.measure(window) for frame in self.kept for window in self.windows(frame)])

    def twins(self, frame: int) -> NDArray[np.intp]:
        """The frame and those that show the same spot of strip. A fixed camera pattern cannot make twins of all."""
        correlation = self._fingerprints @ self._fingerprints[frame]
        correlation[frame] = np.inf
        closest = np.argsort(-correlation)[: max(1, len(self.paths) // 3)]
        return np.asarray(closest[correlation[closest] > TWIN_CORRELATION])

    def varied_view(self, rng: Generator, cut_share: float = 0.15) -> View:
        """A tile as it might also have come: flipped, under another lamp, or cut short."""
        frame = self.kept[rng.integers(len(self.kept))]
        windows = self.windows(frame)
        pixels = windows[rng.integers(len(windows))][:: rng.choice([1, -1]), :: rng.choice([1, -1])]
        if rng.random() < cut_share:
            # Mostly short, as a coil's last frame is; at times narrow, as the strip beside an edge is.
            halvings = rng.uniform(0, [5, 3]) * [(1, 0), (1, 0), (0, 1), (1, 0.5)][rng.integers(4)]
            height, width = np.ceil(pixels.shape / 2**halvings).astype(int)
            pixels = pixels[:height, :width]
        gain = rng.uniform(0.7, 1.35) if rng.random() < 0.6 else 1.0
        return View(frame, np.asarray(cv2.convertScaleAbs(np.ascontiguousarray(pixels), alpha=gain), np.uint8))
