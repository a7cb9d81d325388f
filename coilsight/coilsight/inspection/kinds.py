"""What a recipe has learnt from examples: to find such defects more readily, and to name them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.growth import brightness, contrasts
from coilsight.inspection.masks import Mask
from coilsight.inspection.tiling import SPOT_STRIDE, Map, patches_of_spots

UNKNOWN = "unknown"
MAX_KIND_LENGTH = 64
Rows = NDArray[np.float32]


@dataclass(frozen=True)
class KindsSpec:
    """The manifest's part. The arrays are in a file of their own."""

    names: tuple[str, ...]
    harmless: tuple[str, ...]
    # A defect's core is where its spots are within this share of the way from its peak down to `base`.
    core_share: float
    base: float
    min_likeness: float  # to the nearest example, as a cosine; a defect that is less alike is unknown
    outline_gain: float  # what the finder adds to the map, in the networks' units
    # A harmless kind is believed only when it is this sure, and no patch of it is as sure to be another kind.
    min_harmless_confidence: float
    max_harmful_patch: float


def core_of(spots: Map, within: Mask, spec: KindsSpec) -> Map:
    """Weights that add up to 1, on the spots around the highest one `within`."""
    peak = np.unravel_index(np.where(within, spots, -np.inf).argmax(), spots.shape)
    floor = spots[peak] - max(spec.core_share * (spots[peak] - spec.base), 1e-3)
    near = cv2.dilate(within.view(np.uint8), np.ones((5, 5), np.uint8)) & (spots > floor)
    labels = cv2.connectedComponents(near)[1]
    weights = (np.minimum(spots, spots[peak]) - floor) * (labels == labels[peak])
    return np.asarray(weights / weights.sum(), np.float32)


def unit(rows: Rows) -> Rows:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9), np.float32)


def describe(weights: Map, features: Rows, tile: tuple[int, int], grid: tuple[int, int]) -> Rows:
    """[D]: the mean of the patches under a defect's core."""
    return unit(
        np.bincount(patches_of_spots(weights.shape, tile, grid).ravel(), weights.ravel(), len(features)).astype(
            np.float32
        )
        @ features
    )


def extremes(pixels: Pixels, within: Mask) -> Rows:
    """How much brighter, and how much darker, than its tile a defect gets."""
    left, top, wide, tall = cv2.boundingRect(within.view(np.uint8))
    part = pixels[top * SPOT_STRIDE : (top + tall) * SPOT_STRIDE, left * SPOT_STRIDE : (left + wide) * SPOT_STRIDE]
    own = within[top : top + tall, left : left + wide]
    return np.array([one[own].max() for one in contrasts(part, brightness(pixels))], np.float32)


class Kinds:
    def __init__(
        self, spec: KindsSpec, arrays: Mapping[str, NDArray[Any]], tile: tuple[int, int], grid: tuple[int, int]
    ) -> None:
        self.spec, self.arrays, self._tile, self._grid = spec, arrays, tile, grid
        self._harmless = np.isin(spec.names, spec.harmless)

    def likeness(self, features: Rows, size: tuple[int, ...]) -> Map:
        """Over a whole tile, at that size: how much more like the examples it is than good strip gets."""
        finder = self.arrays["finder"]
        logits = (features.astype(np.float32, copy=False) @ finder[:-1] + finder[-1]).reshape(self._grid)
        return np.asarray(np.maximum(cv2.resize(logits, size[::-1]), 0), np.float32)

    def _chances(self, described: Rows) -> Rows:
        logits = described @ self.arrays["classifier"][:-1] + self.arrays["classifier"][-1]
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        return np.asarray(odds / odds.sum(-1, keepdims=True), np.float32)

    def name(self, pixels: Pixels, spots: Map, features: Rows, within: Mask, hot: Mask) -> tuple[str, float, bool]:
        """A defect's kind, how sure that is, and whether it is harmless. `spots` are the networks' own."""
        described = describe(core_of(spots, within, self.spec), features, self._tile, self._grid)
        chances, likeness = self._chances(described), float((self.arrays["examples"] @ described).max())
        if likeness < self.spec.min_likeness:
            return UNKNOWN, round(min(1.0, 1 - likeness), 4), False
        kind = int(chances.argmax())
        harmless = bool(self._harmless[kind] and chances[kind] >= self.spec.min_harmless_confidence)
        if harmless:
            # Another defect may touch it, and so be in its outline.
            patches = np.unique(patches_of_spots(spots.shape, self._tile, self._grid)[within & hot])
            harmful = self._chances(unit(features[patches].astype(np.float32)))[:, ~self._harmless]
            harmless = harmful.max(initial=0) < self.spec.max_harmful_patch
            harmless &= (extremes(pixels, within) <= self.arrays["extremes"][kind]).all()
        return self.spec.names[kind], round(float(chances[kind]), 4), bool(harmless)
