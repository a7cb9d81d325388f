"""The record of which key changed what."""

import json
import time
from typing import Any

import sqlalchemy as sql

from coilsight_service.storage.tables import changes, runs


def note(connection: sql.Connection, key: str | None, action: str, run_id: int | None = None, **detail: Any) -> None:
    row = {"changed_at": time.time(), "key": key, "action": action, "run_id": run_id, "detail": json.dumps(detail)}
    connection.execute(changes.insert(), row)


def latest(connection: sql.Connection, limit: int, offset: int, coil_id: str | None) -> list[dict[str, Any]]:
    shown = (column for column in changes.c if column.name != "run_id")
    query = sql.select(*shown, runs.c.coil_id, runs.c.run).outerjoin_from(changes, runs, runs.c.id == changes.c.run_id)
    if coil_id:
        query = query.where(runs.c.coil_id == coil_id)
    rows = connection.execute(query.order_by(changes.c.id.desc()).limit(limit).offset(offset))
    return [row._asdict() | {"detail": json.loads(row.detail)} for row in rows]
