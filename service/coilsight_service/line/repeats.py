"""Explains the defects that come again and again: as dirt on a lens, or as the marks of a roll."""

from collections.abc import Sequence

import numpy as np

from coilsight_service.line.coil import Fault, Repeat
from coilsight_service.line.config import Roll
from coilsight_service.line.dirt import find_dirt
from coilsight_service.line.joining import Joined
from coilsight_service.line.periods import find_periods

ROLL_TOLERANCE = 0.03  # of the period: rolls are ground down, and slip
DIRT = "dirt on the lens, or a flaw of the sensor: {} defects lie at one place in its picture, {:.0f} mm across"


def _roll(period_m: float, side: str | None, rolls: Sequence[Roll]) -> str | None:
    """All that fit, the closest first."""
    misfits = sorted((abs(roll.period_m / period_m - 1), roll.name) for roll in rolls if roll.side in (None, side))
    return " or ".join(name for misfit, name in misfits if misfit <= ROLL_TOLERANCE) or None


def explain(joined: Joined, rolls: Sequence[Roll]) -> tuple[list[Repeat], list[Fault]]:
    """Gives each of a roll's marks its period, too."""
    defects, seen, across = joined.defects, joined.worst, joined.across_mm
    pass_no, side = defects[0].pass_no, defects[0].side
    along = np.where(joined.dismissed | np.isnan(across), np.nan, joined.along_m)
    repeats, faults = [], []
    for camera in dict.fromkeys(seen.camera.tolist()):
        own = np.flatnonzero((seen.camera == camera) & ~np.isnan(along + seen.frame_length_m))
        frame_m, length_m = seen.frame_m[own], seen.frame_length_m[own].max(initial=0)
        for group in find_dirt(frame_m, 1000 * (along[own] - frame_m), across[own], length_m):
            reach, message = along[own[group]], DIRT.format(len(group), np.median(across[own[group]]))
            faults.append(Fault(pass_no, side, "lens_dirt", camera, reach.min().item(), reach.max().item(), message))
            along[own[group]] = np.nan
    for period, marks in find_periods(along, across):
        for mark in marks:
            defects[mark].period_m = round(period, 4)
        sizes = round(period, 4), round(1000 * period / np.pi, 1), round(float(np.median(across[marks])), 1)
        ends = float(along[marks].min()), float(along[marks].max())
        repeats.append(Repeat(pass_no, side, *sizes, len(marks), *ends, _roll(period, side, rolls)))
    return repeats, faults
