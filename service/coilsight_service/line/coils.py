"""Starts, ends and reads coils, for every protocol. Every method blocks, and so is called in a thread."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import sqlalchemy as sql
from pydantic import BaseModel, Field, FiniteFloat

from coilsight.errors import InputError
from coilsight.recipes.settings import Strict
from coilsight_service.core.access import Caller, Right
from coilsight_service.core.chores import Chore
from coilsight_service.core.metrics import Metrics
from coilsight_service.core.query import Name, PassNo
from coilsight_service.core.refusals import Reason, Refusal
from coilsight_service.grading.grader import Grader
from coilsight_service.line import folding
from coilsight_service.line.coil import Coil, CoilRun
from coilsight_service.line.config import Line
from coilsight_service.line.defects import Defects
from coilsight_service.line.report import read_coil, summary
from coilsight_service.line.started import LEASE_S
from coilsight_service.line.workers import Workers
from coilsight_service.settings import ServerSettings
from coilsight_service.storage import changes, runs, tables
from coilsight_service.storage.database import Database, NotRecordedError
from coilsight_service.storage.pictures import PictureLimits
from coilsight_service.storage.presence import Presence
from coilsight_service.storage.recorder import Recorder
from coilsight_service.storage.runs import Run


class Start(Strict):
    width_mm: float = Field(gt=0, le=1e5)
    recipe: Name | None = Field(None, description="For frames that name none, and whose camera has none.")
    grade: Name | None = Field(None, description="The grade that was ordered.")
    pass_no: PassNo | None = None


class End(Strict):
    length_m: float = Field(gt=0, le=1e7)
    pass_no: PassNo | None = Field(None, description="Left out, the length holds for every pass that has none.")


class Search(BaseModel):
    limit: int = Field(20, ge=1, le=1000)
    offset: PassNo = 0
    search: Name | None = Field(None, description="A part of the coil's id, in any case.")
    since: FiniteFloat | None = Field(None, description="Runs that went on after this, in seconds since 1970.")
    until: FiniteFloat | None = Field(None, description="Runs that began before this.")
    recipe: Name | None = None
    decision: Literal["release", "downgrade", "hold", "none"] | None = None
    all_runs: bool = Field(False, description="Not only each coil's latest.")

    def query(self) -> sql.Select[Any]:
        table, later, tracks = tables.runs, tables.runs.alias(), tables.tracks
        began = sql.func.coalesce(table.c.started_at, table.c.first_frame_at, table.c.updated_at)
        query = sql.select(table).order_by(table.c.updated_at.desc()).limit(self.limit).offset(self.offset)
        if not self.all_runs:
            query = query.where(~sql.exists().where(later.c.coil_id == table.c.coil_id, later.c.run > table.c.run))
        if self.search:
            query = query.where(table.c.coil_id.icontains(self.search, autoescape=True))
        if self.since is not None:
            query = query.where(table.c.updated_at >= self.since)
        if self.until is not None:
            query = query.where(began < self.until)
        if self.recipe:
            query = query.where(sql.exists().where(tracks.c.run_id == table.c.id, tracks.c.recipe == self.recipe))
        if self.decision:
            query = query.filter_by(decision=None if self.decision == "none" else self.decision)
        return query


def _report(database: Database, run: Run, encode: Callable[[Coil], bytes]) -> bytes:
    with database.reading() as connection:
        coil = read_coil(connection, runs.run_of(connection, run["id"]))
    return encode(coil)


class Coils:
    def __init__(
        self,
        settings: ServerSettings,
        line: Line,
        metrics: Metrics,
        presence: Presence,
        answered_to: Callable[[], float],
    ) -> None:
        self.database, self._grades = Database(settings.database), line.grade_names
        self._line = line.model_dump_json() if settings.line else None
        sizes = round(settings.keep_crops_mb * 1e6), round(settings.keep_tiles_mb * 1e6)
        limits, self._workers = PictureLimits(settings.keep_crops, *sizes), Workers(self.database)
        self.recorder = Recorder(self.database, self._line, limits, metrics, presence, answered_to)
        self.grader = Grader(
            self.database, self._workers, metrics, has_grades=bool(line.grades), has_webhook=bool(settings.webhook_url)
        )
        self.defects = Defects(self.database, self._workers)
        self.listeners: list[Callable[[Run], None]] = []  # told of each start and end, before its reply
        self._folder = Chore("folder", folding.POLL_S, partial(folding.fold_next, self.database, self._workers))

    def start(self, coil_id: str, order: Start, caller: Caller) -> CoilRun:
        if self._grades and order.grade not in (None, *self._grades):
            raise InputError(f"there is no grade {order.grade!r}; the line file has: {', '.join(self._grades)}")
        start = partial(runs.start, coil_id=coil_id, line=self._line, **order.model_dump())
        return self._change(start, caller, "start", order)

    def end(self, coil_id: str, end: End, caller: Caller) -> CoilRun:
        def work(connection: sql.Connection) -> Run:
            before = {run["id"]: run["length_m"] for run in runs.runs_of(connection, coil_id)}
            run = runs.end(connection, coil_id, end.pass_no, end.length_m, self._line)
            # That could cut off a tail that nobody saw, and so release the coil.
            if end.length_m < (before.get(run["id"]) or 0) and Right.CHANGE not in caller.rights:
                raise Refusal(Reason.NOT_ALLOWED, f"the key {caller.key!r} may not shorten a coil that has ended")
            return run

        return self._change(work, caller, "end", end)

    def run(self, coil_id: str, run: int | None = None, pass_no: int | None = None) -> Run:
        """The latest, or the latest with that number or pass."""
        self.recorder.flush()
        with self.database.reading() as connection:
            known = runs.runs_of(connection, coil_id)
        wanted = [one for one in known if run in (None, one["run"]) and pass_no in (None, one["pass_no"])]
        if not wanted:
            what = "no such run" if known else "nothing"
            raise NotRecordedError(f"{what} has been recorded for the coil {coil_id!r}")
        return wanted[-1]

    def report(self, coil_id: str, run: int | None, pass_no: int | None, encode: Callable[[Coil], bytes]) -> bytes:
        """`encode` must be a function of a module."""
        return self._workers.on_run(_report, self.run(coil_id, run, pass_no), encode)

    def search(self, search: Search) -> list[CoilRun]:
        self.recorder.flush()
        with self.database.reading() as connection:
            return [summary(row._asdict()) for row in connection.execute(search.query())]

    def close(self) -> None:
        chores = self._folder, self.grader.chore
        for chore in chores:
            chore.stop()
        self.recorder.close()
        self._workers.close()
        for chore in chores:
            chore.close()
        self.database.close()

    def _change(self, work: Callable[[sql.Connection], Run], caller: Caller, action: str, given: Strict) -> CoilRun:
        self.recorder.flush()
        with self.database.writing() as connection:
            began = time.time()
            run = work(connection)
            if news := run["updated_at"] >= began:
                changes.note(connection, caller.key, action, run["id"], **given.model_dump(exclude_none=True))
        for listener in self.listeners if news else ():
            listener(run)
        time.sleep(LEASE_S)  # see started.py
        return summary(run)
