"""Small values that outlive a server, and that all servers share."""

import json
from typing import Any

import sqlalchemy as sql

from coilsight_service.storage.tables import notes


def read_notes(connection: sql.Connection, topic: str) -> dict[str, Any]:
    return {row.name: json.loads(row.value) for row in connection.execute(sql.select(notes).filter_by(topic=topic))}


def write_note(connection: sql.Connection, topic: str, name: str, value: Any) -> None:
    """None deletes it."""
    connection.execute(notes.delete().filter_by(topic=topic, name=name))
    if value is not None:
        connection.execute(notes.insert(), {"topic": topic, "name": name, "value": json.dumps(value)})
