"""Single defects, as their coils' reports have them, and what people say that they are."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sql
from pydantic import Field, field_validator

from coilsight.inspection.kinds import MAX_KIND_LENGTH, UNKNOWN
from coilsight.recipes.settings import Strict
from coilsight_service.line.coil import GOOD
from coilsight_service.line.report import read_joined
from coilsight_service.line.workers import Workers
from coilsight_service.storage import reviews, runs, tables
from coilsight_service.storage.database import Database, NotRecordedError
from coilsight_service.storage.runs import Run

Found = dict[str, Any]  # a defect with its coil
# The gallery chooses among this many of the latest parts, and shows those of this many runs at a time.
GALLERY_PARTS, GALLERY_RUNS = 50_000, 12


class Review(Strict):
    kind: str | None = Field(max_length=MAX_KIND_LENGTH, description='A kind, "good", or null to take a review back.')

    @field_validator("kind")
    @classmethod
    def _is_a_name(cls, kind: str | None) -> str | None:
        if kind is not None and (not (kind := kind.strip()).isprintable() or kind.lower() in ("", UNKNOWN)):
            raise ValueError(f"{kind!r} cannot be the name of a kind")
        return GOOD if kind and kind.lower() == GOOD else kind


def _owners(database: Database, run: Run, parts: Sequence[int]) -> list[tuple[Found, list[int]]]:
    """The defects that these parts belong to, each with all its parts."""
    with database.reading() as connection:
        sides = read_joined(connection, run)
    found = []
    for side in sides:
        wanted = set(side.owners[np.isin(side.parts, parts)].tolist())
        for defect, harmless in zip(side.defects, side.harmless.tolist(), strict=True):
            if defect.id in wanted:
                about = {"coil_id": run["coil_id"], "run": run["run"], **vars(defect), "harmless": harmless}
                found.append((about, side.parts[side.owners == defect.id].tolist()))
    return found


def _latest(database: Database, run: Run, limit: int) -> list[Found]:
    with database.reading() as connection:
        sides = read_joined(connection, run)
    alarming = (side.defects[at] for side in sides for at in np.flatnonzero(~(side.harmless | side.dismissed)))
    latest = sorted(alarming, key=lambda one: (-one.recorded_at, one.id))[:limit]
    return [{"coil_id": run["coil_id"], "run": run["run"], **vars(one)} for one in latest]


def _doubt(defect: Found) -> tuple[float, int]:
    """Unknown ones come first, then those of which the recipe was least sure, then the latest."""
    return -1 if defect["kind"] in (None, UNKNOWN) else defect["kind_confidence"], -defect["id"]


class Defects:
    """Every method blocks, and so is called in a thread."""

    def __init__(self, database: Database, workers: Workers) -> None:
        self._database, self._workers = database, workers

    def find(self, part: int) -> tuple[Run, Found, list[int]]:
        with self._database.reading() as connection:
            if (run_id := connection.scalar(sql.select(tables.defects.c.run_id).filter_by(id=part))) is None:
                raise NotRecordedError(f"there is no defect {part}")
            run = runs.run_of(connection, run_id)
        return run, *self._workers.on_run(_owners, run, [part])[0]

    def review(self, part: int, kind: str | None, harmless: Mapping[str, Sequence[str]], key: str | None) -> Run:
        """`harmless` gives each served recipe's harmless kinds."""
        run, defect, parts = self.find(part)
        with self._database.writing() as connection:
            recipe = reviews.recipe_of(connection, part)
            passes = kind in harmless[recipe] if recipe in harmless else defect["harmless"] and kind == defect["kind"]
            return reviews.write(connection, run["id"], defect, parts, kind, passes, key)

    def latest(self, limit: int) -> list[Found]:
        found: list[Found] = []
        done: list[int] = []
        parts = tables.defects
        while True:
            newest = sql.select(parts).where(parts.c.run_id.not_in(done), parts.c.harmless.is_not(True))
            with self._database.reading() as connection:
                part = connection.execute(newest.order_by(parts.c.id.desc()).limit(1)).first()
                if not part or (len(found) == limit and part.recorded_at <= found[-1]["recorded_at"]):
                    return found
                run = runs.run_of(connection, part.run_id)
            done.append(run["id"])
            found += self._workers.on_run(_latest, run, limit)
            found = sorted(found, key=lambda one: -one["recorded_at"])[:limit]

    def to_review(self, limit: int, coil_id: str | None) -> list[Found]:
        """Those that have a picture and no review."""
        parts, crops = tables.defects, tables.crops
        known = sql.case((parts.c.kind != UNKNOWN, parts.c.kind_confidence), else_=-1)
        query = sql.select(parts.c.id, parts.c.run_id).where(parts.c.review.is_(None))
        query = query.where(sql.exists().where(crops.c.crop == parts.c.crop)).order_by(known, parts.c.id.desc())
        if coil_id:
            query = query.where(parts.c.run_id.in_(sql.select(tables.runs.c.id).filter_by(coil_id=coil_id)))
        else:
            query = query.where(parts.c.id > sql.select(sql.func.max(parts.c.id)).scalar_subquery() - GALLERY_PARTS)
        with self._database.reading() as connection:
            rows = connection.execute(query.limit(4 * limit)).all()  # several may be parts of one defect
            shown = list(dict.fromkeys(row.run_id for row in rows))[:GALLERY_RUNS]
            own = [(runs.run_of(connection, at), [row.id for row in rows if row.run_id == at]) for at in shown]
        found = (defect for run, ids in own for defect, _ in self._workers.on_run(_owners, run, ids))
        return sorted(found, key=_doubt)[:limit]

    def kinds(self) -> dict[str, int]:
        """How many parts have each review."""
        review = tables.defects.c.review
        with self._database.reading() as connection:
            counts = sql.select(review, sql.func.count()).where(review.is_not(None)).group_by(review)
            return {kind: count for kind, count in connection.execute(counts)}  # noqa: C416 (a result is no mapping)

    def crop(self, name: str) -> sql.Row[Any]:
        with self._database.reading() as connection:
            if row := connection.execute(sql.select(tables.crops).filter_by(crop=name)).first():
                return row
        raise NotRecordedError("there is no such crop: only the latest are kept, and those that were reviewed")
