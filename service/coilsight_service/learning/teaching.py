"""Runs `teach` on the reviews as a process of its own, and keeps what it made until a person switches to it."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sql

from coilsight.errors import InputError
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.writing import check_target, install, roll_back
from coilsight_service.core.catalog import Catalog
from coilsight_service.learning.switching import Switching
from coilsight_service.storage import changes, tables
from coilsight_service.storage.database import Database, StoreError
from coilsight_service.storage.notes import read_notes, write_note
from coilsight_service.storage.presence import ALIVE_S, Presence

TOPIC = "teaching"
NICENESS = 19  # it gets the cores only when frames leave them idle
LOG_LINES = 20
RETRY_S = 1.0
Job = dict[str, Any]


def _workshop(folder: Path) -> Path:
    """Beside the recipe, so that every server finds it, and hidden, so that none serves it."""
    return folder.resolve().with_name(f".{Recipe.name_of(folder)}.new")


class Teaching:
    """Every method blocks, and so is called in a thread."""

    def __init__(self, database: Database, catalog: Catalog, switching: Switching, presence: Presence) -> None:
        self._database, self._catalog, self._switching, self._presence = database, catalog, switching, presence
        self._running: dict[subprocess.Popen[str], threading.Thread] = {}
        self._closing = threading.Event()

    def job(self, name: str) -> Job | None:
        with self._database.reading() as connection:
            return self._job(connection, name)

    def start(self, name: str, key: str | None) -> None:
        folder = self._catalog.get(name).recipe.folder
        workshop = _workshop(folder)
        check_target(workshop / name)
        with self._database.writing() as connection:
            if (self._job(connection, name) or {}).get("state") == "running":
                raise InputError(f"{name} is being taught already")
            parent = Recipe.load(folder, whole=False).version
            job = {"state": "running", "server": self._presence.id, "started_at": time.time(), "parent": parent}
            write_note(connection, TOPIC, name, job)
            changes.note(connection, key, "teach", recipe=name, version=parent)
        thread = threading.Thread(target=self._teach, args=(name, folder, job), name="teacher", daemon=True)
        thread.start()

    def switch(self, name: str, key: str | None, *, now: bool) -> None:
        folder, job = self._catalog.get(name).recipe.folder, self.job(name)
        if not job or job["state"] != "ready":
            raise InputError(f"{name} has no new version that is ready: teach it first")
        if Recipe.load(folder, whole=False).version != job["parent"]:
            raise InputError(f"{name} has changed since its new version was taught: teach it again")
        new = Recipe.load(_workshop(folder) / name)
        self._switching.switch(name, lambda: install(new, folder), "switch", key, now=now)
        self._note(name, None)
        shutil.rmtree(_workshop(folder), ignore_errors=True)

    def roll_back(self, name: str, version: str | None, key: str | None) -> None:
        folder = self._catalog.get(name).recipe.folder
        self._switching.switch(name, lambda: roll_back(folder, version), "rollback", key, now=True)

    def close(self) -> None:
        self._closing.set()
        for process, thread in list(self._running.items()):
            process.kill()
            thread.join()

    def _job(self, connection: sql.Connection, name: str) -> Job | None:
        job: Job | None = read_notes(connection, TOPIC).get(name)
        if job and job["state"] == "running" and job["server"] != self._presence.id:
            alive = tables.servers.c.id == job["server"], tables.servers.c.seen_at > time.time() - ALIVE_S
            if not connection.scalar(sql.select(sql.exists().where(*alive))):
                return job | {"state": "failed", "log": ["The server that was teaching has stopped."]}
        return job

    def _note(self, name: str, job: Job | None) -> None:
        with self._database.writing() as connection:
            write_note(connection, TOPIC, name, job)

    def _teach(self, name: str, folder: Path, job: Job) -> None:
        workshop = _workshop(folder)
        try:
            shutil.rmtree(workshop, ignore_errors=True)
            workshop.mkdir()
            said = self._run(folder, "--out", workshop / name, "--compare", workshop / "comparison.json")
            job |= {"state": "failed", "log": said}
            if (workshop / "comparison.json").exists():
                comparison = json.loads((workshop / "comparison.json").read_bytes())
                job |= {"state": "ready", "version": Recipe.load(workshop / name).version, "comparison": comparison}
        except Exception as error:
            job |= {"state": "failed", "log": [str(error)]}
        while True:
            with suppress(StoreError):
                return self._note(name, job)
            if self._closing.wait(RETRY_S):
                return None

    def _run(self, folder: Path, *options: object) -> list[str]:
        command = [sys.executable, "-m", "coilsight_cli", "teach", str(folder.absolute()), *map(str, options)]
        # The database's address may hold a password, which a command line would show to everyone on the machine.
        own = {"COILSIGHT_REVIEWS": self._database.url, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
        with subprocess.Popen([*command, "--threads", "1"], env=os.environ | own, text=True, **pipes) as process:
            with suppress(psutil.Error):
                psutil.Process(process.pid).nice(NICENESS)
            self._running[process] = threading.current_thread()
            said = process.communicate()[0]
        del self._running[process]
        return [line for line in said.splitlines() if line.strip() and "━" not in line][-LOG_LINES:]
