"""The frames that a recipe learns from. They stay on disk, so that their number does not count against memory."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.errors import InputError
from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels, digest
from coilsight.inspection.exposure import BRIGHTNESS_MARGIN, Exposure, ExposureRange
from coilsight.inspection.straightening import Strip
from coilsight.inspection.strip import Margin, Surroundings, find_strip
from coilsight.inspection.tiling import OVERLAP_PX, Tiling, cells
from coilsight_training.calibration import background
from coilsight_training.progress import track
from coilsight_training.settings import Settings

log = logging.getLogger("coilsight")

MIN_FRAMES = 3
TILE_STEP_PX = 32
MIN_TILE_PX = 64
MAX_TILE_PIXELS = 1056 * 1056
TWIN_CORRELATION = 0.6
DARKEST_QUANTILE = 0.05  # of the frames' brightness; the darkest frame itself may have a dead lamp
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


@dataclass(frozen=True)
class View:
    """One tile of one frame."""

    frame: int
    pixels: Pixels


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    rows: tuple[range, ...]
    columns: tuple[range, ...]
    doubtful: bool


class GoodFrames:
    def __init__(self, paths: Sequence[Path], settings: Settings) -> None:
        self._bit_depth = settings.bit_depth
        self.paths: list[Path] = []
        self.left_out: dict[Path, str] = {}
        self.unsorted = False  # whether many were left out as defective, and so the good ones' tail with them
        self.held_out: set[int] = set()  # from the networks' training, to set the threshold by
        self.suspect: set[int] = set()  # kept, but not to be learnt from
        self.surroundings = Surroundings(
            settings.ignore_columns, 0 if settings.strip_edges else None, settings.edge_depth_px
        )
        seen: dict[str, Path] = {}
        fingerprints, reaches, brightness, sizes = [], [], [], []
        for path in track(paths, "Reading frames"):
            pixels = self._read(path)
            strip = find_strip(pixels, (Margin(), Margin()), self.surroundings)
            part = max(strip.seen, key=len, default=range(pixels.shape[1]))
            exposure = Exposure.measure(pixels[:, part.start : part.stop])
            if blindness := exposure.blindness():
                self.left_out[path] = f"it is {blindness}"
            elif (first := seen.setdefault(digest(pixels), path)) != path:
                self.left_out[path] = f"it is a copy of {first.name}"
            else:
                self.paths.append(path)
                fingerprints.append(_fingerprint(pixels))
                reaches.append([side.edge.reach if side else 0 for side in (strip.left, strip.right)])
                brightness.append(exposure.brightness)
                sizes.append(pixels.size)
        self.digests = list(seen)
        self.kept = list(range(len(self.paths)))
        self._check_enough()
        self._fingerprints = np.stack(fingerprints)
        self._learn_surroundings(reaches, brightness)
        self._strip = lru_cache(CACHED_PIXELS // max(sizes))(self._find_strip)
        self._layouts = [self._layout(frame) for frame in track(list(self.kept), "Finding the strip")]
        self._check_enough()
        layouts = (self._layouts[frame] for frame in self.kept)
        self.tile = choose_tile([(shape[0], max(map(len, columns))) for shape, _, columns, _ in layouts])
        if doubtful := [self.paths[frame].name for frame in self.kept if self._layouts[frame].doubtful]:
            log.warning(
                "%d of the frames, such as %s, are dark where most are not. Only their lit part is learnt, and such "
                "frames will be undecided unless the line declares where the strip lies.",
                len(doubtful),
                doubtful[0],
            )

    def _check_enough(self) -> None:
        if len(self.kept) < MIN_FRAMES:
            example = "".join(f" ({path.name}: {why})" for path, why in list(self.left_out.items())[:1])
            raise InputError(
                f"fit needs {MIN_FRAMES} or more different good frames, and found {len(self.kept)}{example}"
            )

    def _learn_surroundings(self, reaches: list[list[float]], brightness: list[float]) -> None:
        left, right = map(background.background_px, zip(*reaches, strict=True))
        self.background_px = left, right
        narrowest = self.surroundings.min_background_px
        self.surroundings = replace(
            self.surroundings,
            min_background_px=None if narrowest is None else background.min_background_px(reaches, (left, right)),
            darkest=float(np.quantile(brightness, DARKEST_QUANTILE)) / BRIGHTNESS_MARGIN,
            usual=float(np.median(brightness)),
        )

    def _read(self, path: Path) -> Pixels:
        return Frame.read(path, bit_depth=self._bit_depth).pixels

    def _find_strip(self, frame: int) -> Strip:
        margins = Margin(self.background_px[0]), Margin(self.background_px[1])
        return find_strip(self._read(self.paths[frame]), margins, self.surroundings)

    def _layout(self, frame: int) -> _Layout:
        strip = self._strip(frame)
        if not (strip.rows and strip.columns):
            self.leave_out(frame, "it shows no strip, outside any ignore_columns")
        return _Layout(strip.pixels.shape, strip.rows, strip.columns, bool(strip.objections))

    @property
    def calibrating(self) -> list[int]:
        return [frame for frame in self.kept if frame in self.held_out or not self.held_out]

    def leave_out(self, frame: int, why: str) -> None:
        self.kept.remove(frame)
        self.left_out[self.paths[frame]] = why

    def tiling(self, frame: int) -> Tiling:
        shape, rows, columns, _ = self._layouts[frame]
        return Tiling.of(shape, self.tile, rows, columns)

    def windows(self, frame: int) -> list[Pixels]:
        return self.tiling(frame).windows(self._strip(frame).pixels)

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
        trusted = [frame for frame in self.kept if frame not in self.suspect and frame not in self.held_out]
        frame = trusted[rng.integers(len(trusted))]
        windows = self.windows(frame)
        pixels = windows[rng.integers(len(windows))][:: rng.choice([1, -1]), :: rng.choice([1, -1])]
        if rng.random() < cut_share:
            # Mostly narrow, as the strip beside an edge is; at times short, as a coil's last frame is.
            halvings = rng.uniform(0, [5, 4]) * [(1, 0), (0, 1), (0, 1), (1, 0.5)][rng.integers(4)]
            height, width = np.ceil(pixels.shape / 2**halvings).astype(int)
            pixels = pixels[:height, :width]
        gain = rng.uniform(0.7, 1.35) if rng.random() < 0.6 else 1.0
        return View(frame, np.asarray(cv2.convertScaleAbs(np.ascontiguousarray(pixels), alpha=gain), np.uint8))
