"""Starts, ends and reads coils, for both protocols. Every method blocks, and so is called in a thread."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sql
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from pydantic import Field

from coilsight.recipes.settings import Strict
from coilsight_service.core.metrics import Metrics
from coilsight_service.core.query import Name, PassNo
from coilsight_service.line.coil import Coil, CoilRun
from coilsight_service.line.config import Line
from coilsight_service.line.folding import fold
from coilsight_service.line.report import read_coil, read_defects, summary
from coilsight_service.line.started import LEASE_S
from coilsight_service.settings import ServerSettings
from coilsight_service.storage import runs, tables
from coilsight_service.storage.database import Database, StoreError
from coilsight_service.storage.reading import rows_in
from coilsight_service.storage.recorder import Recorder
from coilsight_service.storage.runs import Run
from coilsight_service.storage.writing import CropLimits

log = logging.getLogger(__name__)

T = TypeVar("T")
SMALL_RUN_ROWS = (
    500  # a larger run is read in a process of its own, so that it never holds the interpreter from a frame
)
WORKER_IDLE_S = 60  # after which that process ends, and gives its memory back
WORKER_NICENESS = 10  # frames come first, and a busy server still gives it a tenth of a core
FOLD_POLL_S = 1.0
FOLD_CLAIM_S = 600  # a fold that has not ended by then is left to any server


class Start(Strict):
    width_mm: float = Field(gt=0, le=1e5)
    recipe: Name | None = Field(None, description="For frames that name none, and whose camera has none.")
    grade: Name | None = Field(None, description="The grade that was ordered.")
    pass_no: PassNo | None = None


class End(Strict):
    length_m: float = Field(gt=0, le=1e7)
    pass_no: PassNo | None = Field(None, description="Left out, the length holds for every pass that has none.")


class NoSuchCoilError(LookupError):
    pass


def _report(database: Database, run: Run, encode: Callable[[Coil], bytes]) -> bytes:
    with database.reading() as connection:
        now = next(one for one in runs.runs_of(connection, run["coil_id"]) if one["id"] == run["id"])
        coil = read_coil(connection, now)
    return encode(coil)


def _latest_defects(database: Database, run: Run, limit: int) -> list[dict[str, Any]]:
    with database.reading() as connection:
        defects = sorted(read_defects(connection, run), key=lambda one: (-one.recorded_at, one.id))[:limit]
    return [{"coil_id": run["coil_id"], "run": run["run"], **vars(one)} for one in defects]


@cache
def _workers_database(url: str) -> Database:
    if hasattr(os, "nice"):
        os.nice(WORKER_NICENESS)
    return Database(url)


def _in_worker(url: str, work: Callable[..., T], *arguments: object) -> T:
    return work(_workers_database(url), *arguments)


class Coils:
    def __init__(self, settings: ServerSettings, line: Line, metrics: Metrics) -> None:
        self.database, self._line = Database(settings.database), line.model_dump_json() if settings.line else None
        limits = CropLimits(settings.keep_crops, round(settings.keep_crops_mb * 1e6))
        self.recorder = Recorder(self.database, self._line, limits, metrics)
        self._workers: dict[
            bool, ProcessPoolExecutor
        ] = {}  # one for folding and one for reports, which never wait for it
        self._stop, self._starting = threading.Event(), threading.Lock()
        self._folder = threading.Thread(target=self._keep_folding, name="folder", daemon=True)
        self._folder.start()

    def start(self, coil_id: str, order: Start) -> CoilRun:
        return self._change(lambda connection: runs.start(connection, coil_id, line=self._line, **order.model_dump()))

    def end(self, coil_id: str, end: End) -> CoilRun:
        return self._change(lambda connection: runs.end(connection, coil_id, end.pass_no, end.length_m, self._line))

    def report(self, coil_id: str, run: int | None, pass_no: int | None, encode: Callable[[Coil], bytes]) -> bytes:
        """Of the latest run, or the latest with that number or pass. `encode` must be a function of a module."""
        self.recorder.flush()
        with self.database.reading() as connection:
            known = runs.runs_of(connection, coil_id)
        wanted = [one for one in known if run in (None, one["run"]) and pass_no in (None, one["pass_no"])]
        if not wanted:
            raise NoSuchCoilError(f"{'no such run' if known else 'nothing'} has been recorded for the coil {coil_id!r}")
        return self._on_run(_report, wanted[-1], encode)

    def latest(self, limit: int, offset: int) -> list[CoilRun]:
        """Each coil's latest run."""
        self.recorder.flush()
        later, table = tables.runs.alias(), tables.runs
        superseded = sql.exists().where(later.c.coil_id == table.c.coil_id, later.c.run > table.c.run)
        query = sql.select(table).where(~superseded).order_by(table.c.updated_at.desc()).limit(limit).offset(offset)
        with self.database.reading() as connection:
            return [summary(row._asdict()) for row in connection.execute(query)]

    def latest_defects(self, limit: int) -> list[dict[str, Any]]:
        """Joined as in their coils' reports, so that a defect is the same in both."""
        self.recorder.flush()
        found: list[dict[str, Any]] = []
        done: list[int] = []
        parts = tables.defects
        while True:
            newest = (
                sql.select(parts)
                .where(parts.c.run_id.not_in(done), parts.c.harmless.is_not(True))
                .order_by(parts.c.id.desc())
                .limit(1)
            )
            with self.database.reading() as connection:
                part = connection.execute(newest).first()
                if not part or (len(found) == limit and part.recorded_at <= found[-1]["recorded_at"]):
                    return found
                run = connection.execute(sql.select(tables.runs).filter_by(id=part.run_id)).one()._asdict()
            done.append(run["id"])
            found = sorted(found + self._on_run(_latest_defects, run, limit), key=lambda one: -one["recorded_at"])[
                :limit
            ]

    def crop(self, name: str) -> bytes | None:
        with self.database.reading() as connection:
            jpeg: bytes | None = connection.scalar(sql.select(tables.crops.c.jpeg).filter_by(crop=name))
        return jpeg

    def close(self) -> None:
        self._stop.set()
        self.recorder.close()
        for worker in list(self._workers.values()):
            worker.shutdown(kill_workers=True)
        self._folder.join()
        self.database.close()

    def _change(self, work: Callable[[sql.Connection], Run]) -> CoilRun:
        self.recorder.flush()
        with self.database.writing() as connection:
            run = work(connection)
        time.sleep(LEASE_S)  # see started.py
        return summary(run)

    def _on_run(self, work: Callable[..., T], run: Run, *arguments: object) -> T:
        with self.database.reading() as connection:
            small = rows_in(connection, run["id"], SMALL_RUN_ROWS) < SMALL_RUN_ROWS
        if small:
            return work(self.database, run, *arguments)
        folding = work is fold
        with self._starting:
            if self._stop.is_set():
                raise StoreError("the server is stopping")
            if folding not in self._workers:
                self._workers[folding] = ProcessPoolExecutor(1, timeout=WORKER_IDLE_S)
        try:
            result: T = self._workers[folding].submit(_in_worker, self.database.url, work, run, *arguments).result()
        except BrokenProcessPool as error:
            self._workers.pop(folding, None)
            raise StoreError("the process that reads coils was killed: is the server short of memory?") from error
        return result

    def _keep_folding(self) -> None:
        while not self._stop.wait(FOLD_POLL_S):
            try:
                while not self._stop.is_set() and self.fold_next():
                    pass
            except StoreError:
                pass  # the recorder reports a database that fails
            except Exception:
                if not self._stop.is_set():
                    log.exception("a run was not folded")

    def fold_next(self) -> bool:
        """Folds a run that is due, if there is one."""
        table, now = tables.runs, time.time()
        with self.database.reading() as connection:
            due = connection.execute(
                sql.select(table).where(table.c.fold_at <= now).order_by("fold_at").limit(1)
            ).first()
        if due is None:
            return False

        def move(before: float, after: float | None) -> bool:
            """Fails where another server, or a late frame, has moved it meanwhile."""
            with self.database.writing() as connection:
                return bool(
                    connection.execute(
                        table.update().filter_by(id=due.id, fold_at=before).values(fold_at=after)
                    ).rowcount
                )

        if move(due.fold_at, now + FOLD_CLAIM_S):
            move(now + FOLD_CLAIM_S, self._on_run(fold, due._asdict()))
        return True
