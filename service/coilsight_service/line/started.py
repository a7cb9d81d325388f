"""Gives a frame what the line file and its coil's started run say of it, at no cost to most frames.

A server trusts what it has read for LEASE_S, and starting or ending a coil is answered only LEASE_S after it is
stored. So once a client has that answer, no server judges a frame by the state before it.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import sqlalchemy as sql

from coilsight_service.core.query import Query
from coilsight_service.line.config import Line
from coilsight_service.storage.database import Database, StoreError
from coilsight_service.storage.runs import LATE_S, Run
from coilsight_service.storage.tables import runs

LEASE_S = 0.15
MAX_WAIT_S = 0.5  # past this the database counts as down, and frames go on by what was last read
RETRY_S = 1.0
RUNS_KEPT = 20  # the latest to be started


class StartedRuns:
    """For use on the event loop only."""

    def __init__(self, database: Database, line: Line) -> None:
        self._line = line
        self._database, self._thread = database, ThreadPoolExecutor(1, "started-runs")
        self._runs: list[Run] = []  # the latest first
        self._read_at, self._down = -LEASE_S, False
        self._reading: asyncio.Task[None] | None = None

    async def complete(self, query: Query, deadline: float) -> Query:
        """What the frame says itself comes first, then its camera's entry, then its run."""
        camera = self._line.by_name.get(query.camera)
        if not (camera or query.coil_id):
            return query
        await self._freshen(deadline)
        run = self._of_coil(query.coil_id, query.pass_no) if query.coil_id else self._open_run()
        known: dict[str, Any] = {}
        if run:
            known = {name: run[name] for name in ("coil_id", "pass_no", "recipe")}
            if query.strip_from_mm is None and query.strip_to_mm is None:
                known["strip_from_mm"], known["strip_to_mm"] = self._line.strip_mm(run["width_mm"]) or (None, None)
        if camera:
            known |= {
                "side": camera.side,
                "offset_mm": camera.offset_mm,
                "recipe": camera.recipe or known.get("recipe"),
            }
        changes = {name: value for name, value in known.items() if getattr(query, name) is None}
        if camera and camera.downstream_m and query.position_m is not None:
            changes["position_m"] = round(query.position_m - camera.downstream_m, 6)
        return query.model_copy(update=changes) if changes else query

    async def _freshen(self, deadline: float) -> None:
        now = time.monotonic()
        age = now - self._read_at
        if age > (RETRY_S if self._down else LEASE_S / 2) and not self._reading:
            self._reading = asyncio.create_task(self._read())
        if age > LEASE_S and self._reading and not self._down:
            wait_s = min(MAX_WAIT_S, deadline - now)
            done, _ = await asyncio.wait([self._reading], timeout=wait_s)
            self._down |= not done and wait_s == MAX_WAIT_S

    def _open_run(self) -> Run | None:
        """The coil that is under the cameras."""
        return next((run for run in self._runs[:1] if run["ended_at"] is None), None)

    def _of_coil(self, coil_id: str, pass_no: int | None) -> Run | None:
        """An ended run still gives its width to late frames."""
        own = (
            run
            for run in self._runs
            if run["coil_id"] == coil_id and (pass_no is None or run["pass_no"] in (None, pass_no))
        )
        run = next(own, None)
        return run if run and (run["ended_at"] is None or time.time() < run["ended_at"] + LATE_S) else None

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _read(self) -> None:
        began, found = time.monotonic(), None
        with suppress(StoreError):
            found = await asyncio.get_running_loop().run_in_executor(self._thread, self._latest)
        self._read_at, self._reading, self._down = began, None, found is None
        self._runs = self._runs if found is None else found

    def _latest(self) -> list[Run]:
        query = (
            sql.select(runs).where(runs.c.started_at.is_not(None)).order_by(runs.c.started_at.desc()).limit(RUNS_KEPT)
        )
        with self._database.reading() as connection:
            return [row._asdict() for row in connection.execute(query)]
