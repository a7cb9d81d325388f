"""Opens and ends runs. Each function is given a connection that holds the write lock."""

import json
import time
from typing import Any

import sqlalchemy as sql

from coilsight_service.storage.tables import runs

Run = dict[str, Any]  # a row of `runs`

LATE_S = 3600  # a frame that comes later than this after its coil's end is of the next coil with that id
ABANDONED_S = 24 * 3600  # a started run that nothing has touched for this long is no longer open, though never ended
FOLD_AFTER_S = 2  # by when every server has written the frames that it answered before a run's end
SETTLE_S = 0.3  # a run is graded once this long has passed without a frame that still covers new strip


def runs_of(connection: sql.Connection, coil_id: str) -> list[Run]:
    """The earliest first."""
    return [row._asdict() for row in connection.execute(sql.select(runs).filter_by(coil_id=coil_id).order_by("run"))]


def run_of(connection: sql.Connection, run_id: int) -> Run:
    return connection.execute(sql.select(runs).filter_by(id=run_id)).one()._asdict()


def open_run(connection: sql.Connection, earlier: list[Run], **values: Any) -> Run:
    """Adds it to `earlier` too."""
    insert = runs.insert().values(run=len(earlier) + 1, frames=0, revision=0, updated_at=time.time(), **values)
    earlier.append(connection.execute(insert.returning(runs)).one()._asdict())
    return earlier[-1]


def change(connection: sql.Connection, run: Run, **values: Any) -> Run:
    run |= values | {"updated_at": time.time()}
    connection.execute(runs.update().filter_by(id=run["id"]).values(**values, updated_at=run["updated_at"]))
    return run


def has_grades(line: str | None) -> bool:
    return bool(line and json.loads(line)["grades"])


def grade_again(run: Run, settled_at: float, *, in_doubt: bool) -> Run:
    """The changes that make an ended run due. In doubt, it has no disposition until it has been graded."""
    if not (run["ended_at"] and has_grades(run["line"])):
        return {}
    doubt = {"decision": None, "revision": (run["revision"] or 0) + 1} if in_doubt else {}
    return doubt | {"grade_at": max(run["grade_at"] or run["ended_at"], settled_at)}


def start(connection: sql.Connection, coil_id: str, pass_no: int | None, **ordered: Any) -> Run:
    """Starting the open run again changes nothing. A run that frames have just opened is taken over."""
    known, now = runs_of(connection, coil_id), time.time()
    latest = known[-1] if known else None
    if latest and latest["ended_at"] is None and pass_no in (None, latest["pass_no"]):
        idle_s = now - latest["updated_at"]
        if latest["started_at"] is not None and idle_s < ABANDONED_S:
            return latest
        if idle_s < LATE_S:
            return change(connection, latest, started_at=now, **ordered)
    return open_run(connection, known, coil_id=coil_id, pass_no=pass_no, started_at=now, **ordered)


def end(connection: sql.Connection, coil_id: str, pass_no: int | None, length_m: float, line: str | None) -> Run:
    """Ends the latest run, of that pass if one is given. With none, it also ends the other passes that are open."""
    known, now = runs_of(connection, coil_id), time.time()
    latest_by_pass = {run["pass_no"]: run for run in known}
    if pass_no is None:
        latest = known[-1] if known else None
    else:
        latest = latest_by_pass.get(pass_no) or next((run for run in known[-1:] if may_take_pass(run)), None)
    latest = latest or open_run(connection, known, coil_id=coil_id, pass_no=pass_no, line=line)
    others = [run for run in latest_by_pass.values() if pass_no is None and run["ended_at"] is None]
    for run in (*others, latest):
        if run["ended_at"] and run["length_m"] == length_m:
            continue
        ended = {"length_m": length_m, "ended_at": run["ended_at"] or now, "fold_at": now + FOLD_AFTER_S}
        if has_grades(line) and not has_grades(run["line"]):
            ended["line"] = line
        change(connection, run, **ended, **grade_again(run | ended, now + SETTLE_S, in_doubt=True))
    return latest


def may_take_pass(run: Run) -> bool:
    """A run that was opened with no pass is of whichever pass its first frame names."""
    return run["pass_no"] is None and not run["frames"]
