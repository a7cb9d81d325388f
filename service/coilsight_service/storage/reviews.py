"""Stores what a person says of a defect, and reads that back with the pixels to teach from."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sql

from coilsight.frames.marked import Marked
from coilsight_service.storage import changes, runs, tables
from coilsight_service.storage.pictures import NAMES_A_QUERY, tile_pixels
from coilsight_service.storage.runs import Run
from coilsight_service.storage.tables import crops, defects, frames, tiles, tracks

WITH_TRACK = defects.join(frames, (frames.c.run_id == defects.c.run_id) & (frames.c.frame == defects.c.frame)).join(
    tracks, (tracks.c.run_id == frames.c.run_id) & (tracks.c.track == frames.c.track)
)
KEPT_PARTS = 8  # of a long defect, the worst. Their pictures are never deleted


def recipe_of(connection: sql.Connection, part: int) -> str:
    query = sql.select(tracks.c.recipe).select_from(WITH_TRACK).where(defects.c.id == part)
    return str(connection.execute(query).scalar_one())


def _tiles_of(place: str | None) -> list[dict[str, Any]]:
    return list(json.loads(place)["tiles"]) if place else []


def write(
    connection: sql.Connection,
    run_id: int,
    defect: dict[str, Any],
    parts: Sequence[int],
    kind: str | None,
    harmless: bool,
    key: str | None,
) -> Run:
    pictured: list[sql.Row[Any]] = []
    for at in range(0, len(parts), NAMES_A_QUERY):
        own = defects.c.id.in_(parts[at : at + NAMES_A_QUERY])
        connection.execute(defects.update().where(own).values(review=kind, review_harmless=harmless))
        query = sql.select(defects.c.score, crops.c.crop, crops.c.place).where(own, crops.c.crop == defects.c.crop)
        pictured += connection.execute(query.order_by(defects.c.score.desc()).limit(KEPT_PARTS))
    worst = sorted(pictured, key=lambda row: -row.score)[:KEPT_PARTS] if kind else []
    names = {crops: [row.crop for row in worst], tiles: [one["name"] for row in worst for one in _tiles_of(row.place)]}
    for table, kept in names.items():
        connection.execute(table.update().where(table.c.crop.in_(kept)).values(reviewed=True))
    changes.note(connection, key, "review", run_id, defect=defect["id"], kind=kind, before=defect["review"])
    run = runs.run_of(connection, run_id)
    due = {"revision": (run["revision"] or 0) + 1} | runs.grade_again(run, 0, in_doubt=True)
    connection.execute(tables.runs.update().filter_by(id=run_id).values(due))
    return run | due


def read_marked(connection: sql.Connection, name: str, versions: Collection[str]) -> tuple[list[Marked], int]:
    """The reviewed defects that a recipe of this name or these versions found, and how many lack their tiles."""
    own = (tracks.c.recipe == name) | tracks.c.recipe_version.in_(versions)
    query = sql.select(defects.c.id, defects.c.review, crops.c.crop, crops.c.place).select_from(WITH_TRACK)
    rows = connection.execute(
        query.join(crops, crops.c.crop == defects.c.crop)
        .where(own, defects.c.review.is_not(None), crops.c.reviewed)
        .order_by(defects.c.id)
    ).all()
    by_tile = defaultdict(list)
    for row in rows:
        for corner in _tiles_of(row.place):
            by_tile[corner["name"]].append((row, corner))

    def marked() -> Iterator[Marked]:
        for tile, sightings in by_tile.items():
            if stored := connection.execute(sql.select(tiles).filter_by(crop=tile)).first():
                pixels = tile_pixels(stored)
                for row, corner in sightings:
                    polygons = json.loads(row.place)["outline"]
                    outline = [np.subtract(one, [corner["x"], corner["y"]], dtype=np.int32) for one in polygons]
                    yield Marked(row.id, row.crop, row.review, pixels, outline)

    found = sorted(marked(), key=lambda one: one.defect)
    return found, len(rows) - len({one.defect for one in found})
