"""Measures on good frames where a score begins to grow, and tells the frames that are no good by that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coilsight.frames.pixels import Pixels
from coilsight.inspection.growth import Growth, brightness, contrasts
from coilsight.inspection.tiling import Map, spots_on_strip

# These were chosen on the measured sets. A higher level or gain finds more at strict rates, by leaning harder on the
# good frames at hand: a blemish that is stronger than theirs then alarms at any rate.
LEVEL_SPREADS = 2.0
GAIN = 2.0
WINDOW_SPOTS = 25
BEYOND_WEIGHT = 10.0
BEYOND_MARGIN = 0.3  # in the logarithm: a third brighter or darker than nearly all good frames get
MIN_SPREAD_SHARE = 0.03  # of the median, for frames so alike that their spread is next to nothing
MIN_CONTRAST = 0.03  # on a mirror finish, dividing by less would blow up the sensor's noise
SILENCED_SHARE = 0.25  # of the median


@dataclass(frozen=True)
class Scored:
    """One tile: its spots from the networks, and their contrasts."""

    spots: Map
    bright: Map
    dark: Map

    @classmethod
    def of(cls, spots: Map, tile: Pixels) -> "Scored":
        return cls(spots[spots_on_strip(tile.shape)].copy(), *contrasts(tile, brightness(tile)))


Frames = Mapping[int, Sequence[Scored]]


def peak(tiles: Sequence[Scored], growth: Growth | None = None) -> float:
    return max(
        float((one.spots + (growth.added(one.spots, one.bright, one.dark) if growth else 0)).max()) for one in tiles
    )


def level_and_spread(peaks: ArrayLike) -> tuple[float, float]:
    median, high = np.quantile(np.asarray(peaks), [0.5, 0.85]).tolist()  # a standard deviation apart
    spread = max(high - median, MIN_SPREAD_SHARE * abs(median))
    return median + LEVEL_SPREADS * spread, spread


def growth_of(frames: Sequence[Sequence[Scored]]) -> Growth:
    peaks, tiles = [peak(tiles) for tiles in frames], [one for tiles in frames for one in tiles]
    level, spread = level_and_spread(peaks)
    usual = np.median([np.quantile(np.maximum(one.bright, one.dark), 0.99) for one in tiles])
    brightest, darkest = np.quantile([(one.bright.max(), one.dark.max()) for one in tiles], 0.9, 0) + BEYOND_MARGIN
    return Growth(
        level=level,
        spread=spread,
        silenced=SILENCED_SHARE * float(np.median(peaks)),
        usual_contrast=max(float(usual), MIN_CONTRAST),
        brightest=float(brightest),
        darkest=float(darkest),
        gain=GAIN,
        beyond_weight=BEYOND_WEIGHT,
        window_spots=WINDOW_SPOTS,
    )
