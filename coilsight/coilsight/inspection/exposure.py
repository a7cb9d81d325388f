"""Whether a tile was taken under conditions that the recipe can judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from coilsight.frames.pixels import Pixels

ROWS_SAMPLED = 64
SATURATED_LEVEL = 250
BLINDED_FRACTION = 0.75
BLACK_LEVEL = 4.0
# How far beyond the extremes of the good frames a tile may lie, as factors.
BRIGHTNESS_MARGIN = 1.6
BLUR_MARGIN = 2.0
NOISE_MARGIN = 4.0


@dataclass(frozen=True)
class Exposure:
    brightness: float  # the mean gray level
    saturation: float  # the fraction of pixels that are white
    sharpness: float  # the mean step between neighbours over the brightness, in the smoother direction

    @classmethod
    def measure(cls, pixels: Pixels) -> "Exposure":
        step = max(1, len(pixels) // ROWS_SAMPLED)
        rows = pixels[::step]
        brightness = cv2.sumElems(rows)[0] / rows.size
        steps = _mean_step(rows[:, 1:], rows[:, :-1]), _mean_step(pixels[1::step], pixels[:-1:step])
        saturation = int(np.count_nonzero(rows >= SATURATED_LEVEL)) / rows.size
        unclipped = 1 - min(saturation, BLINDED_FRACTION)  # white pixels have no steps, however sharp the lens
        return cls(brightness, saturation, min(steps) / unclipped / max(brightness, 1.0))

    def blindness(self) -> str | None:
        """Why nothing can be seen, whatever the recipe."""
        if self.brightness < BLACK_LEVEL:
            return "black: check the lamp and the camera"
        if self.saturation > BLINDED_FRACTION:
            return f"blinded: {self.saturation:.0%} of the pixels are white; check the exposure"
        return None if self.sharpness else "blank: the pixels do not vary; check the camera"


def _mean_step(a: Pixels, b: Pixels) -> float:
    return cv2.norm(a, b, cv2.NORM_L1) / a.size if a.size else 0.0


@dataclass(frozen=True)
class ExposureRange:
    """The extremes and the median among the good frames' tiles."""

    low: Exposure
    usual: Exposure
    high: Exposure

    @classmethod
    def of(cls, seen: Sequence[Exposure]) -> "ExposureRange":
        columns = list(zip(*(vars(exposure).values() for exposure in seen), strict=True))
        return cls(Exposure(*map(min, columns)), Exposure(*map(median, columns)), Exposure(*map(max, columns)))

    def objection(self, exposure: Exposure) -> str | None:
        if blindness := exposure.blindness():
            return blindness
        low, high = self.low, self.high
        if not low.brightness / BRIGHTNESS_MARGIN <= exposure.brightness <= high.brightness * BRIGHTNESS_MARGIN:
            return _beyond("brightness", exposure.brightness, low.brightness, high.brightness, "too dark", "too bright")
        if not low.sharpness / BLUR_MARGIN <= exposure.sharpness <= high.sharpness * NOISE_MARGIN:
            return _beyond("sharpness", exposure.sharpness, low.sharpness, high.sharpness, "blurred", "too noisy")
        return None


def _beyond(name: str, value: float, low: float, high: float, too_low: str, too_high: str) -> str:
    return (
        f"{too_low if value < low else too_high}: {name} is {value:.3g}, and the recipe saw "
        f"{low:.3g} to {high:.3g}; check the lamp, the focus and the choice of recipe"
    )
