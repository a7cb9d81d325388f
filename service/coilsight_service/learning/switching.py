"""Switches a recipe's version on every server that shares the database and the recipes' folder."""

import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sql

from coilsight.recipes.recipe import Recipe
from coilsight_service.core.catalog import Catalog, Hold
from coilsight_service.core.chores import Chore
from coilsight_service.storage import changes
from coilsight_service.storage.database import Database
from coilsight_service.storage.notes import read_notes, write_note
from coilsight_service.storage.runs import LATE_S
from coilsight_service.storage.tables import runs

TOPIC = "switch"
POLL_S = 0.5


def _under_way() -> sql.Select[Any]:
    return sql.select(runs.c.id, runs.c.coil_id).where(
        runs.c.ended_at.is_(None), runs.c.updated_at > time.time() - LATE_S
    )


class Switching:
    """The folder changes at once. Coils that are under way can keep the old version, which stays loaded for them."""

    def __init__(self, database: Database, catalog: Catalog, serving: Callable[[], bool]) -> None:
        self._database, self._catalog = database, catalog
        self._followed: dict[str, Any] = {}
        self.chore = Chore("switcher", POLL_S, lambda: self.follow() if serving() else None)

    def switch(self, name: str, write: Callable[[], Recipe], action: str, key: str | None, *, now: bool) -> None:
        """Blocks. `write` changes the folder."""
        old = self._catalog.get(name).recipe.version
        with self._database.writing() as connection:
            held = [] if now else connection.execute(_under_way()).all()
            # Coils that are still waiting out an earlier switch keep the version that they have.
            earlier = self._catalog.holds.get(name)
            kept = earlier.version if earlier and {run.coil_id for run in held} <= earlier.coils else old
            note = {"old": kept, "runs": [run.id for run in held], "at": time.time()}
            changes.note(connection, key, action, recipe=name, before=old, version=write().version)
            write_note(connection, TOPIC, name, note)
        self.follow()

    def follow(self) -> None:
        with self._catalog.reloading:
            with self._database.reading() as connection:
                notes, holds = read_notes(connection, TOPIC), {}
                for name, note in notes.items():
                    still = _under_way().where(runs.c.id.in_(note["runs"]))
                    if note["runs"] and (coils := frozenset(run.coil_id for run in connection.execute(still))):
                        holds[name] = Hold(note["old"], coils)
            self._catalog.hold(holds)
            if notes != self._followed:
                self._followed = notes
                self._catalog.reload()
