"""Replaces an ended run's good frames with one row for each unbroken stretch of them. Its report stays the same."""

import json
import time
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sql

from coilsight.inspection.result import Verdict
from coilsight_service.line.coverage import JITTER, View, frame_lengths_m
from coilsight_service.line.report import views_of
from coilsight_service.line.workers import Workers
from coilsight_service.storage import tables
from coilsight_service.storage.database import Database
from coilsight_service.storage.reading import Frames, Numbers, read_frames, read_parts, read_tracks
from coilsight_service.storage.records import Row
from coilsight_service.storage.runs import LATE_S, Run

FRAMES_A_WRITE = 4000  # the most in a stretch too. Deleting them holds up the servers' writes for some milliseconds
PAUSE_S = 0.02  # between writes, in which those get their turn
POLL_S = 1.0
CLAIM_S = 600  # a fold that has not ended by then is left to any server


def _stretches(view: View, marked: Numbers) -> Iterator[Frames]:
    """`marked` are the frames that defects and harmless marks belong to."""
    frames, placing = view.frames, view.placing
    # A report finds the encoder's faults and frozen pictures from the very frames that show them.
    if any(fault.kind == "reset" for fault in placing.faults):
        return
    needed = np.isin(frames.picture, frames.picture[placing.frozen]) | np.isin(frames.frame, marked)
    plain = np.flatnonzero((frames.verdict == Verdict.OK) & (frames.frames == 1) & ~placing.misplaced & ~needed)
    if len(plain) < 2:
        return
    lengths, frames = frame_lengths_m(frames)[plain], frames[plain]
    kinds = {seen: number for number, seen in enumerate(set(frames.seen))}
    unknown = map(np.isnan, (frames.position_m, frames.strip_from_mm, frames.strip_to_mm))
    sizes = (np.nan_to_num(column, nan=np.inf) for column in (frames.length_m, frames.from_mm, frames.to_mm))
    alike = [frames.track, frames.wider, np.array([kinds[seen] for seen in frames.seen]), *unknown, *sizes]
    order = np.lexsort((frames.position_m, *alike))
    step, length = np.diff(frames.position_m[order]), lengths[order[1:]]
    broken = np.any([column[order[1:]] != column[order[:-1]] for column in alike], 0) | (step > (1 + JITTER) * length)
    # Without a scale, a stretch's steps must still tell the length of a frame.
    broken |= np.isnan(frames.length_m[order[1:]]) & (step < (1 - JITTER) * length)
    # A frame with unseen rows leaves a gap to the next.
    broken |= np.array([not all(box[:2] == [0, 1] for box in json.loads(seen)) for seen in kinds])[alike[2][order[1:]]]
    for rows in np.split(order, np.flatnonzero(broken) + 1):
        for at in range(0, len(rows) - 1, FRAMES_A_WRITE):
            yield frames[rows[at : at + FRAMES_A_WRITE]]


def _row(stretch: Frames) -> Row:
    row = {name: column[:1].tolist()[0] for name, column in vars(stretch).items()} | {
        "frames": len(stretch),
        "last_m": stretch.last_m[-1].item(),
        "strip_from_mm": stretch.strip_from_mm.min().item(),
        "strip_to_mm": stretch.strip_to_mm.max().item(),
        "wider": bool(stretch.wider[0]),
        "picture": None,
        "scene": None,
        "folded": stretch.frame.astype("<i8").tobytes(),
    }
    return {name: None if value != value else value for name, value in row.items()}


def fold(database: Database, run: Run) -> float | None:
    """Returns when it is next due. Each write leaves the run whole, so a fold that is cut short loses nothing."""
    frames, own = tables.frames, tables.frames.c.run_id == run["id"]
    with database.reading() as connection:
        sides = views_of(read_frames(connection, run["id"]), read_tracks(connection, run["id"]))
        marked = read_parts(connection, run["id"]).frame
    stretches = [stretch for views in sides.values() for view in views for stretch in _stretches(view, marked)]
    while stretches:
        batch = [stretches.pop()]
        size = len(batch[0])
        while stretches and size + len(stretches[-1]) <= FRAMES_A_WRITE:
            size += len(stretches[-1])
            batch.append(stretches.pop())
        keys = np.concatenate([stretch.frame for stretch in batch]).tolist()
        unchanged = frames.delete().where(own, frames.c.frame.in_(keys)).filter_by(verdict=Verdict.OK.value, frames=1)
        with database.writing() as connection:
            if connection.execute(unchanged).rowcount != len(keys):
                connection.rollback()
                return time.time()
            connection.execute(frames.insert(), [_row(stretch) | {"run_id": run["id"]} for stretch in batch])
        time.sleep(PAUSE_S)
    if time.time() < (forget_at := run["ended_at"] + 2 * LATE_S):
        return float(forget_at)
    with database.writing() as connection:
        connection.execute(frames.update().where(own, frames.c.folded.is_not(None)).values(folded=sql.null()))
    return None


def fold_next(database: Database, workers: Workers) -> bool:
    """Folds a run that is due, if there is one."""
    table, now = tables.runs, time.time()
    with database.reading() as connection:
        due = connection.execute(sql.select(table).where(table.c.fold_at <= now).order_by("fold_at").limit(1)).first()
    if due is None:
        return False

    def move(before: float, after: float | None) -> bool:
        """Fails where another server, or a late frame, has moved it meanwhile."""
        with database.writing() as connection:
            update = table.update().filter_by(id=due.id, fold_at=before).values(fold_at=after)
            return bool(connection.execute(update).rowcount)

    if move(due.fold_at, now + CLAIM_S):
        move(now + CLAIM_S, workers.on_run(fold, due._asdict(), purpose="folding"))
    return True
