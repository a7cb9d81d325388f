"""Messages for the MES. One is written in the same transaction as the disposition that it tells of."""

import json
import time
import uuid
from typing import Any

import sqlalchemy as sql

from coilsight_service.storage.tables import outbox, servers

WAITING = outbox.c.delivered_at.is_(None)


def post(connection: sql.Connection, data: dict[str, Any], *, has_webhook: bool) -> None:
    """Where no server has a webhook, nothing is kept for one."""
    if has_webhook or connection.scalar(sql.select(sql.exists().where(servers.c.webhook))):
        row = {"message_id": f"msg_{uuid.uuid4().hex}", "created_at": time.time(), "next_at": 0, "attempts": 0}
        connection.execute(outbox.insert(), row | {"data": json.dumps(data)})


def oldest(connection: sql.Connection) -> sql.Row[Any] | None:
    return connection.execute(sql.select(outbox).where(WAITING).order_by("id").limit(1)).first()


def waiting(connection: sql.Connection) -> int:
    return connection.execute(sql.select(sql.func.count()).where(WAITING)).scalar_one()


def change(connection: sql.Connection, message: sql.Row[Any], *only_if: sql.ColumnElement[bool], **values: Any) -> bool:
    return bool(connection.execute(outbox.update().filter_by(id=message.id).where(*only_if).values(values)).rowcount)
