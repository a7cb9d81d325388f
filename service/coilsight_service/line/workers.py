"""Reads large runs in processes of their own, so that they never hold the interpreter from a frame."""

import gc
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from coilsight_service.storage.database import Database, StoreError
from coilsight_service.storage.reading import rows_in
from coilsight_service.storage.runs import Run

T = TypeVar("T")
SMALL_RUN_ROWS = 500  # up to which a run is read in the server itself
IDLE_S = 60  # after which a process ends, and gives its memory back
NICENESS = 10  # frames come first, and a busy server still gives a worker a tenth of a core


_own_database = cache(Database)


def _settle_in(server: int) -> None:
    """A worker would outlive a server that is killed, so it watches that."""

    def watch() -> None:
        while os.getppid() == server:
            time.sleep(1)
        os._exit(1)

    if hasattr(os, "nice"):
        os.nice(NICENESS)
        threading.Thread(target=watch, daemon=True).start()


def _process(idle_s: float | None) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, timeout=idle_s, initializer=_settle_in, initargs=(os.getpid(),))


def _in_worker(url: str, work: Callable[..., T], *arguments: object) -> T:
    gc.disable()  # it would walk 200,000 new defects again and again, which takes a third of the time
    try:
        return work(_own_database(url), *arguments)
    finally:
        gc.enable()


class Workers:
    """Reports, folding and grading have a process each, so that none waits for another."""

    def __init__(self, database: Database) -> None:
        self._database, self._starting, self._closed = database, threading.Lock(), False
        self._processes: dict[str, ProcessPoolExecutor] = {}

    def keep_ready(self, purpose: str, work: Callable[..., object]) -> None:
        """Starts that process for good, and has it import what `work` needs, which takes over a second."""
        self._processes[purpose] = _process(None)
        self._processes[purpose].submit(callable, work)

    def is_small(self, run: Run) -> bool:
        with self._database.reading() as connection:
            return rows_in(connection, run["id"], SMALL_RUN_ROWS) < SMALL_RUN_ROWS

    def on_run(self, work: Callable[..., T], run: Run, *arguments: object, purpose: str = "reports") -> T:
        """Calls `work(database, run, *arguments)`, which must be a function of a module."""
        if self.is_small(run):
            return work(self._database, run, *arguments)
        with self._starting:
            if self._closed:
                raise StoreError("the server is stopping")
            if purpose not in self._processes:
                self._processes[purpose] = _process(IDLE_S)
            process = self._processes[purpose]
        try:
            result: T = process.submit(_in_worker, self._database.url, work, run, *arguments).result()
        except BrokenProcessPool as error:
            self._processes.pop(purpose, None)
            raise StoreError("the process that reads coils was killed: is the server short of memory?") from error
        return result

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for process in list(self._processes.values()):
            process.shutdown(kill_workers=True)
