"""Makes a score grow with a defect's size and contrast.

The networks compare features of unit length, so a hole scores hardly more than a stain, and no threshold could be both
strict and sighted. This adds up what exceeds good strip around each spot. engines/tail.py does the same in ONNX.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import SPOT_STRIDE, Map, cells

BLACK_LEVEL = 8.0  # added to gray levels before their ratio is taken, so that the noise in the dark counts for little
MEAN_ROW_STEP = 16
CLIPPED_FROM, CLIPPED_GAIN = 245.0, 12.0  # white stands for more light than the sensor can tell: half as much again
BLUR_PX = 2  # a single pixel has no contrast: that is the sensor's noise


def brightness(tile: Pixels) -> float:
    return float(cv2.mean(tile[::MEAN_ROW_STEP])[0]) + BLACK_LEVEL


def _light(levels: Map | float) -> Map:
    return np.asarray(levels + BLACK_LEVEL + CLIPPED_GAIN * np.maximum(levels - CLIPPED_FROM, 0), np.float32)


def contrasts(pixels: Pixels, usual: float) -> tuple[Map, Map]:
    """For each spot, the logarithm of how much brighter than `usual` it gets, and of how much darker."""
    rows, columns = (cells(side, SPOT_STRIDE) for side in pixels.shape)
    below, beside = rows * SPOT_STRIDE - pixels.shape[0], columns * SPOT_STRIDE - pixels.shape[1]
    whole, side = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REFLECT), SPOT_STRIDE // BLUR_PX
    blurred = cv2.resize(whole, (columns * side, rows * side), interpolation=cv2.INTER_AREA)
    spot = np.ones((side, side), np.uint8)
    extremes = (
        extreme(blurred, spot, anchor=(0, 0))[::side, ::side].astype(np.float32) for extreme in (cv2.dilate, cv2.erode)
    )
    high, low = (np.log(_light(levels) / np.float32(usual)) for levels in extremes)
    return high, -low


@dataclass(frozen=True)
class Growth:
    # From the good frames' highest spots, in the networks' units.
    level: float  # few of them exceed it
    spread: float
    silenced: float  # a spot under this has been taught as good
    # From their contrasts.
    usual_contrast: float
    brightest: float  # beyond these, a spot counts whatever the networks make of it
    darkest: float
    # The method's own.
    gain: float
    beyond_weight: float
    window_spots: int

    def apply(self, spots: Map, tile: Pixels) -> Map:
        """Most good tiles come back as they are, after one look at their extremes."""
        usual, (low, high) = brightness(tile), cv2.minMaxLoc(tile)[:2]
        extreme = math.log(_light(high) / usual) > self.brightest or math.log(usual / _light(low)) > self.darkest
        own = spots[: cells(tile.shape[0], SPOT_STRIDE), : cells(tile.shape[1], SPOT_STRIDE)]
        if not (extreme or own.max() > self.level):
            return spots
        left, top, wide, tall = (
            (0, 0, *own.shape[::-1]) if extreme else cv2.boundingRect((own > self.level).view(np.uint8))
        )
        box = np.s_[top : top + tall, left : left + wide]
        pixels = tile[top * SPOT_STRIDE : (top + tall) * SPOT_STRIDE, left * SPOT_STRIDE : (left + wide) * SPOT_STRIDE]
        grown = spots.copy()
        grown[box] += self.added(own[box], *contrasts(pixels, usual))
        return grown

    def added(self, spots: Map, bright: Map, dark: Map) -> Map:
        excess = np.maximum(spots - self.level, 0) / self.spread * (np.maximum(bright, dark) / self.usual_contrast) ** 2
        beyond = np.maximum(np.maximum(bright - self.brightest, dark - self.darkest), 0) * (spots > self.silenced)
        mass = (excess + self.beyond_weight * beyond).astype(np.float32)
        around = cv2.boxFilter(mass, -1, (self.window_spots,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
        # The root makes it grow with a defect's length, and only spots that add to the sum get it.
        return np.asarray(self.gain * self.spread * np.sqrt(np.maximum(around, 0)) * np.minimum(mass, 1), np.float32)
