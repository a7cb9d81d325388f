"""Puts frames into their runs. Each function is given a connection that holds the write lock."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sql

from coilsight.inspection.result import Verdict
from coilsight_service.line.fingerprints import same_scene
from coilsight_service.storage import pictures
from coilsight_service.storage.records import Record
from coilsight_service.storage.runs import (
    FOLD_AFTER_S,
    LATE_S,
    SETTLE_S,
    Run,
    change,
    grade_again,
    may_take_pass,
    open_run,
    runs_of,
)
from coilsight_service.storage.tables import crops, defects, frames, tiles, tracks

# Of a frame that was answered twice, the later verdict in this list stands, so that no answered defect is lost.
STANDING = [Verdict.UNDECIDED, Verdict.OK, Verdict.DEFECT]


def _at_the_tail(frame: dict[str, Any], run: Run) -> bool:
    """The line stands still there, and cameras may go on showing it."""
    position = frame["position_m"]
    return bool(position is None or position > max(0, run["length_m"] - 1.5 * (frame["length_m"] or 0)))


class EndedRun:
    """What an ended run holds around the places of some frames that have come after its end."""

    def __init__(self, connection: sql.Connection, run: Run, records: Sequence[Record]) -> None:
        self._run = run
        placed = [record.frame for record in records if record.frame["position_m"] is not None]
        reach = max((frame["length_m"] or 0 for frame in placed), default=0)
        positions = [frame["position_m"] for frame in placed] or [0]
        near = (frames.c.last_m >= min(positions) - reach) & (frames.c.position_m <= max(positions) + reach)
        query = sql.select(frames, tracks.c.side, tracks.c.camera).join(
            tracks, (tracks.c.run_id == frames.c.run_id) & (tracks.c.track == frames.c.track)
        )
        self._rows = connection.execute(
            query.where(frames.c.run_id == run["id"], near | frames.c.position_m.is_(None))
        ).all()

    @cached_property
    def folded(self) -> set[int]:
        return set(np.frombuffer(b"".join(row.folded or b"" for row in self._rows), "<i8").tolist())

    def takes(self, record: Record) -> bool:
        """A late frame was sent before, or fills a gap. Any other shows that the coil's id is in use again."""
        frame, position = record.frame, record.frame["position_m"]
        if frame["arrived_at"] > self._run["ended_at"] + LATE_S:
            return False
        half = (frame["length_m"] or 0) / 2
        if frame["frame"] in self.folded or not frame["scene"] or _at_the_tail(frame, self._run):
            return True
        view = record.track["side"], record.track["camera"], frame["from_mm"]
        rivals = [
            row
            for row in self._rows
            if (row.side, row.camera, row.from_mm) == view
            and row.verdict != Verdict.UNDECIDED
            and row.position_m is not None
            and row.position_m - 0.9 * half <= position <= row.last_m + 0.9 * half
        ]
        return not rivals or any(row.scene and same_scene(row.scene, frame["scene"]) for row in rivals)


def write(
    connection: sql.Connection, records: Sequence[Record], line: str | None, limits: pictures.PictureLimits
) -> None:
    by_coil = defaultdict(list)
    for record in records:
        by_coil[record.coil_id].append(record)
    added = []
    for coil_id, own in by_coil.items():
        for run, ended, taken in _by_run(connection, coil_id, own, line):
            added += _add_frames(connection, run, taken, ended.folded if ended else set())
    if cropped := [one for record in added for one in record.crops]:
        pictures.add(connection, crops, cropped, limits.crop_bytes, limits.crops)
    if whole := [one for record in added for one in record.tiles]:
        pictures.add(connection, tiles, whole, limits.tile_bytes, None)


def _by_run(
    connection: sql.Connection, coil_id: str, records: Sequence[Record], line: str | None
) -> list[tuple[Run, EndedRun | None, list[Record]]]:
    known = runs_of(connection, coil_id)
    ended: dict[int, EndedRun] = {}
    taken: dict[int, list[Record]] = defaultdict(list)
    for record in records:
        same_pass = [run for run in known if run["pass_no"] == record.pass_no]
        if known and known[-1]["pass_no"] != record.pass_no:
            if may_take_pass(known[-1]) and not taken.get(known[-1]["id"]):
                same_pass.append(change(connection, known[-1], pass_no=record.pass_no))
            elif record.pass_no is None and known[-1]["started_at"] is not None:
                same_pass.append(known[-1])
        # A frame may be written long after it came. It belongs to the run that was open then.
        in_time = [run for run in same_pass if (run["ended_at"] or 0) >= record.frame["arrived_at"]]
        run = in_time[0] if in_time else same_pass[-1] if same_pass else None
        if run and run["ended_at"] is not None and run["id"] not in ended:
            ended[run["id"]] = EndedRun(connection, run, records)
        if run is None or not (in_time or run["ended_at"] is None or ended[run["id"]].takes(record)):
            run = open_run(connection, known, coil_id=coil_id, pass_no=record.pass_no, line=line)
        taken[run["id"]].append(record)
    return [(run, ended.get(run["id"]), taken[run["id"]]) for run in known if taken.get(run["id"])]


def _add_frames(connection: sql.Connection, run: Run, records: list[Record], folded: set[int]) -> list[Record]:
    """Returns those that said something new."""
    own = frames.c.run_id == run["id"]
    keys = [record.frame["frame"] for record in records]
    stored = sql.select(frames.c.frame, frames.c.verdict).where(own, frames.c.frame.in_(keys))
    verdicts = {row.frame: row.verdict for row in connection.execute(stored)}
    new: dict[int, Record] = {}
    replaced = set(verdicts)
    for key, record in zip(keys, records, strict=True):
        before = verdicts.get(key, Verdict.OK if key in folded else None)
        if before is None or STANDING.index(record.frame["verdict"]) > STANDING.index(before):
            new[key], verdicts[key] = record, record.frame["verdict"]
    if not new:
        return []
    replaced &= new.keys()
    if replaced:
        connection.execute(frames.delete().where(own, frames.c.frame.in_(replaced)))
    mark = {"run_id": run["id"]}
    # A frame that a stretch already counts must not count again.
    rows = [record.frame | mark | ({"frames": 0} if key in folded else {}) for key, record in new.items()]
    connection.execute(frames.insert(), rows)

    has_track = set(connection.scalars(sql.select(tracks.c.track).filter_by(**mark)))
    new_tracks = {one.track["track"]: one.track | mark for one in new.values() if one.track["track"] not in has_track}
    parts = [part | mark for record in new.values() for part in record.defects]
    for table, added in ((tracks, list(new_tracks.values())), (defects, parts)):
        if added:
            connection.execute(table.insert(), added)
    times = [row["arrived_at"] for row in rows] + [
        run[name] for name in ("first_frame_at", "last_frame_at") if run[name]
    ]
    covering = [row["arrived_at"] + SETTLE_S for row in rows if run["ended_at"] and not _at_the_tail(row, run)]
    change(
        connection,
        run,
        **grade_again(run, max(covering, default=0), in_doubt=bool(parts)),
        frames=run["frames"] + len(new.keys() - replaced - folded),
        first_frame_at=min(times),
        last_frame_at=max(times),
        fold_at=run["ended_at"] and time.time() + FOLD_AFTER_S,
    )
    return list(new.values())
