"""Reads a run's rows into columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray

from coilsight_service.storage import tables

Floats = NDArray[np.float64]  # NaN for null
Numbers = NDArray[np.int64]  # 0 for null
Things = NDArray[np.object_]
KINDS: dict[object, type] = {Floats: float, Numbers: np.int64, Things: object}
ROWS_AT_ONCE = 20_000  # as Python's objects, a row takes ten times what it does in arrays


@dataclass(frozen=True)
class Frames:
    """The columns of `tables.frames`."""

    frame: Numbers
    track: Numbers
    frames: Numbers
    picture: Numbers
    wider: Numbers
    arrived_at: Floats
    position_m: Floats
    last_m: Floats
    length_m: Floats
    from_mm: Floats
    to_mm: Floats
    strip_from_mm: Floats
    strip_to_mm: Floats
    verdict: Things
    seen: Things
    scene: Things

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, which: NDArray[Any]) -> "Frames":
        return Frames(**{name: column[which] for name, column in vars(self).items()})


@dataclass(frozen=True)
class Parts:
    """The columns of `tables.defects`."""

    id: Numbers
    frame: Numbers
    area_px: Numbers
    recorded_at: Floats
    score: Floats
    position_m: Floats
    offset_mm: Floats
    length_mm: Floats
    width_mm: Floats
    area_mm2: Floats
    frame_id: Things
    crop: Things
    kind: Things
    kind_confidence: Things
    harmless: Numbers
    edge_from_mm: Floats
    edge_to_mm: Floats
    review: Things
    review_harmless: Numbers


def _columns(connection: sql.Connection, table: sql.Table, shape: type, run_id: int) -> dict[str, NDArray[Any]]:
    kinds = {field.name: KINDS[field.type] for field in fields(shape)}
    wanted = (
        sql.func.coalesce(
            sql.cast(table.c[name], sql.Integer) if isinstance(table.c[name].type, sql.Boolean) else table.c[name], 0
        )
        if kind is np.int64
        else table.c[name]
        for name, kind in kinds.items()
    )
    pieces: list[list[NDArray[Any]]] = [[np.empty(0, kind)] for kind in kinds.values()]
    query = sql.select(*wanted).where(table.c.run_id == run_id).execution_options(yield_per=ROWS_AT_ONCE)
    for rows in connection.execute(query).partitions():
        for piece, values in zip(pieces, zip(*rows, strict=True), strict=True):
            piece.append(np.array(values, piece[0].dtype))
    return {name: np.concatenate(piece) for name, piece in zip(kinds, pieces, strict=True)}


def read_frames(connection: sql.Connection, run_id: int) -> Frames:
    return Frames(**_columns(connection, tables.frames, Frames, run_id))


def read_parts(connection: sql.Connection, run_id: int) -> Parts:
    return Parts(**_columns(connection, tables.defects, Parts, run_id))


def read_tracks(connection: sql.Connection, run_id: int) -> Sequence[sql.Row[Any]]:
    return connection.execute(sql.select(tables.tracks).filter_by(run_id=run_id)).all()


def rows_in(connection: sql.Connection, run_id: int, most: int) -> int:
    """Its rows of frames and of defects, each counted up to `most`."""
    heads = (
        sql.select(table.c.frame).filter_by(run_id=run_id).limit(most) for table in (tables.frames, tables.defects)
    )
    return sum(connection.scalar(sql.select(sql.func.count()).select_from(head.subquery())) or 0 for head in heads)
