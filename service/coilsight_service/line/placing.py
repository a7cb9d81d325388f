"""Tells which of a camera's frames show the place on the coil that they claim to."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from coilsight_service.line.cameras import FROZEN_WITHIN
from coilsight_service.line.fingerprints import same_scene
from coilsight_service.storage.reading import Frames, Numbers

SAME_PLACE = 0.005  # of a frame's length: an encoder at rest flickers by a pulse or two
SCENES_COMPARED = 8  # a frame at rest is compared with this many of the scenes before it
# Frames arrive out of order, but not this many lengths late, this often, and on strip that was seen already.
RESET_LENGTHS, RESET_FRAMES = 16, 4


@dataclass(frozen=True)
class EncoderFault:
    kind: str  # "stuck" or "reset"
    from_m: float
    to_m: float


@dataclass(frozen=True)
class Placing:
    """For each of a camera's rows."""

    scene: Numbers  # the first row that shows the same strip at the same position: itself, unless the line stood still
    misplaced: NDArray[np.bool_]  # other strip was given the same position, so none of it can be placed
    frozen: NDArray[np.bool_]  # its picture is that of an earlier position
    faults: list[EncoderFault]


def place(frames: Frames, named: bool) -> Placing:
    scene, misplaced = np.arange(len(frames)), np.zeros(len(frames), bool)
    tolerance = np.maximum(SAME_PLACE * np.nan_to_num(frames.length_m), 1e-6)
    frozen = _frozen(frames, tolerance) if named else misplaced.copy()
    # Cameras that give no name are told apart by their offset.
    view = np.zeros(len(frames)) if named else np.nan_to_num(frames.from_mm)
    rows = np.flatnonzero(frames.scene.astype(bool) & ~frozen)
    rows = rows[np.lexsort((frames.position_m[rows], view[rows]))]
    new_place = np.ones(len(rows), bool)
    new_place[1:] = (np.diff(frames.position_m[rows]) > tolerance[rows[1:]]) | (np.diff(view[rows]) != 0)
    starts = np.flatnonzero(new_place)
    stops = np.append(starts[1:], len(rows))
    shared = []
    for number in np.flatnonzero(stops - starts > 1):
        together = rows[starts[number] : stops[number]]
        if _sort_into_scenes(frames, together[np.argsort(frames.arrived_at[together], kind="stable")], scene) > 1:
            misplaced[together] = True
            shared.append((number, float(frames.position_m[together[0]])))

    # A stuck encoder gives one position to many frames. One that was reset gives a row of positions twice.
    again = [position for (a, _), (b, position) in pairwise(shared) if b == a + 1]
    again += _run_over_again(frames, rows, view)
    faults = [
        EncoderFault("stuck", position, position) for _, position in shared if position > max(again, default=-np.inf)
    ]
    if again:
        misplaced[rows] |= frames.position_m[rows] <= max(again)
        faults.insert(0, EncoderFault("reset", float(frames.position_m[rows].min()), max(again)))
    return Placing(scene, misplaced, frozen, faults)


def _sort_into_scenes(frames: Frames, rows: Numbers, scene: Numbers) -> int:
    firsts: list[int] = []
    for row in rows.tolist():
        alike = (
            first for first in firsts[: -SCENES_COMPARED - 1 : -1] if same_scene(frames.scene[first], frames.scene[row])
        )
        scene[row] = next(alike, row)
        if scene[row] == row:
            firsts.append(row)
    return len(firsts)


def _run_over_again(frames: Frames, rows: Numbers, view: NDArray[np.floating]) -> list[float]:
    """The positions of frames that came long after the encoder had passed them, and lie on an earlier frame."""
    position, length, arrived = frames.position_m[rows], frames.length_m[rows], frames.arrived_at[rows]
    in_time = np.argsort(arrived, kind="stable")
    furthest = np.empty(len(rows))
    furthest[in_time] = np.maximum.accumulate(position[in_time])
    step = np.diff(position)
    close = (step > SAME_PLACE * length[1:]) & (step <= length[1:] / 2 + 1e-6) & (np.diff(view[rows]) == 0)
    later = np.flatnonzero(close) + (np.diff(arrived) > 0)[close]
    earlier = np.flatnonzero(close) + (np.diff(arrived) <= 0)[close]
    behind = furthest - position > RESET_LENGTHS * length
    again = np.unique(later[behind[later] & ~behind[earlier]])
    if len(again) < RESET_FRAMES:
        return []
    # All that the encoder had counted before it was reset is in doubt.
    return [float(furthest[again].max())]


def _frozen(frames: Frames, tolerance: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Each server sees only its share of a camera's frames, and passes a stale picture the first time."""
    along = np.argsort(frames.position_m, kind="stable")
    turn = np.empty(len(frames), np.int64)
    turn[along] = np.cumsum(frames.frames[along])
    rows = np.flatnonzero((frames.picture != 0) & ~np.isnan(frames.position_m))
    rows = rows[np.lexsort((frames.position_m[rows], frames.picture[rows]))]
    repeats = np.append(False, (np.diff(frames.picture[rows]) == 0) & (np.diff(turn[rows]) <= FROZEN_WITHIN))[
        : len(rows)
    ]
    first = rows[np.maximum.accumulate(np.where(repeats, 0, np.arange(len(rows))))]
    frozen = np.zeros(len(frames), bool)
    frozen[rows] = frames.position_m[rows] - frames.position_m[first] > tolerance[rows]
    return frozen
