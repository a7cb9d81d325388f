"""Puts together the report of one run from its rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import sqlalchemy as sql

from coilsight_service.line.coil import Coil, CoilRun, Fault, Gap, RecipeVersion, StripExtent, Track
from coilsight_service.line.config import Line
from coilsight_service.line.coverage import Expected, View, cover, frame_lengths_m, is_wider_than_declared, strip_extent
from coilsight_service.line.gaps import MISSED
from coilsight_service.line.joining import Joined, Sightings, join
from coilsight_service.line.placing import place
from coilsight_service.line.repeats import explain
from coilsight_service.storage.decisions import decisions_of
from coilsight_service.storage.reading import Frames, Parts, read_frames, read_parts, read_tracks
from coilsight_service.storage.runs import Run, runs_of

Sides = dict[str | None, list[View]]
MESSAGES = {
    "stuck": "the encoder is stuck: different strip was given the position {:g} m. Its defects are all listed there",
    "reset": "the encoder was reset: positions from {:g} to {:g} m were given twice, so later ones are wrong too",
}
WIDER = "strip runs on beyond its declared edge, and cameras there were left out: check width_mm and centre_mm"


def summary(run: Run) -> CoilRun:
    return CoilRun(**{field.name: run["id" if field.name == "number" else field.name] for field in fields(CoilRun)})


def views_of(frames: Frames, tracks: Sequence[sql.Row[Any]]) -> Sides:
    cameras = defaultdict(list)
    for track in sorted(tracks, key=lambda track: (track.side or "", track.camera or "")):
        cameras[track.side, track.camera].append(track.track)
    sides: Sides = defaultdict(list)
    for (side, camera), numbers in cameras.items():
        if len(own := frames[np.flatnonzero(np.isin(frames.track, numbers))]):
            sides[side].append(View(camera, own, place(own, named=camera is not None)))
    return sides


def read_coil(connection: sql.Connection, run: Run) -> Coil:
    tracks, pass_no = read_tracks(connection, run["id"]), run["pass_no"]
    sides, parts = views_of(read_frames(connection, run["id"]), tracks), read_parts(connection, run["id"])
    line, dispositions = Line.of_run(run), decisions_of(connection, run)
    coil = Coil(
        **vars(summary(run)),
        runs=[summary(one) for one in runs_of(connection, run["coil_id"])],
        recipes=sorted({RecipeVersion(track.recipe, track.recipe_version) for track in tracks}),
        coverage={},
        strip=[],
        tracks=[_track(pass_no, side, view) for side, views in sides.items() for view in views],
        defects=[],
        harmless=[],
        dismissed=[],
        gaps=[],
        faults=[],
        repeats=[],
        disposition=next((one for one in dispositions if run["decision"] and one.id == run["decision_id"]), None),
        dispositions=dispositions,
        line=run["line"],
    )
    # A last frame may overhang the coil's end. Frames that begin beyond it show that the coil was longer.
    last_starts = [_extreme(np.nanmax, view.frames.last_m) or 0 for views in sides.values() for view in views]
    reached = max((track.to_m or 0 for track in coil.tracks), default=0)
    length = max(run["length_m"], *last_starts, 0) if run["length_m"] else max(reached, 0)
    for side in dict.fromkeys([*sides, *(camera.side for camera in line.cameras)]):
        views = sides.get(side, [])
        expected = Expected(length, run["width_mm"], line.strip_mm(run["width_mm"]), _silent(line, side, coil.tracks))
        coil.coverage[side or ""], gaps = cover(pass_no, side, views, expected)
        coil.gaps += gaps
        coil.faults += _faults(pass_no, side, views, length)
        extent = strip_extent(views, expected.strip_mm)
        if not np.isnan(extent).any():
            coil.strip.append(StripExtent(pass_no, side, *extent))
        if joined := _join(pass_no, side, views, parts, extent):
            repeats, dirt = explain(joined, line.rolls)
            coil.repeats += repeats
            coil.faults += dirt
            for defect, harmless, good in zip(joined.defects, joined.harmless, joined.dismissed, strict=True):
                (coil.dismissed if good else coil.harmless if harmless else coil.defects).append(defect)
    if not coil.coverage and length:
        coil.gaps.append(Gap(pass_no, None, None, 0.0, length, None, None, MISSED))
    return coil


def read_joined(connection: sql.Connection, run: Run) -> list[Joined]:
    """Each side's defects alone."""
    sides = views_of(read_frames(connection, run["id"]), read_tracks(connection, run["id"]))
    parts, declared = read_parts(connection, run["id"]), Line.of_run(run).strip_mm(run["width_mm"])
    found = (_join(run["pass_no"], side, views, parts, strip_extent(views, declared)) for side, views in sides.items())
    return list(filter(None, found))


def _extreme(pick: Any, values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else round(float(pick(values)), 6)


def _track(pass_no: int | None, side: str | None, view: View) -> Track:
    frames = view.frames
    across = _extreme(np.nanmin, frames.from_mm), _extreme(np.nanmax, frames.to_mm)
    to_m = _extreme(np.nanmax, frames.last_m + frame_lengths_m(frames))
    return Track(pass_no, side, view.camera, int(frames.frames.sum()), *across, to_m)


def _silent(line: Line, side: str | None, tracks: Sequence[Track]) -> list[tuple[str, float, float | None]]:
    """The line file does not say how wide a view is. It is taken to be like the others, or to reach the next camera."""
    heard = {track.camera for track in tracks if track.side == side}
    widths = [one.to_mm - one.from_mm for one in tracks if one.from_mm is not None and one.to_mm is not None]
    cameras = sorted((camera for camera in line.cameras if camera.side == side), key=lambda camera: camera.offset_mm)
    following = [camera.offset_mm for camera in cameras[1:]]
    return [
        (camera.name, camera.offset_mm, camera.offset_mm + float(np.median(widths)) if widths else far)
        for camera, far in zip(cameras, [*following, None], strict=False)
        if camera.name not in heard
    ]


def _faults(pass_no: int | None, side: str | None, views: Sequence[View], length_m: float) -> Iterator[Fault]:
    for view in views:
        for fault in view.placing.faults:
            message = MESSAGES[fault.kind].format(fault.from_m, fault.to_m)
            yield Fault(pass_no, side, f"encoder_{fault.kind}", view.camera, fault.from_m, fault.to_m, message)
    if is_wider_than_declared(views):
        yield Fault(pass_no, side, "strip_wider", None, 0.0, length_m, WIDER)


def _join(
    pass_no: int | None, side: str | None, views: Sequence[View], parts: Parts, strip: tuple[float, float]
) -> Joined | None:
    if not views:
        return None
    keys = np.concatenate([view.frames.frame for view in views])
    if not (own := np.isin(parts.frame, keys)).any():
        return None
    sizes = [len(view.frames) for view in views]
    columns: tuple[np.ndarray, ...] = (
        np.repeat(np.array([view.camera for view in views], object), sizes),
        np.concatenate([view.placing.scene + at for view, at in zip(views, np.cumsum([0, *sizes]), strict=False)]),
        np.concatenate([view.placing.misplaced for view in views]),
        np.concatenate([view.frames.position_m for view in views]),
        np.concatenate([view.frames.length_m for view in views]),
    )
    order = np.argsort(keys)
    rows = order[np.searchsorted(keys, parts.frame[own], sorter=order)]
    parts = Parts(**{name: column[own] for name, column in vars(parts).items()})
    return join(pass_no, side, parts, Sightings(*(column[rows] for column in columns)), strip)
