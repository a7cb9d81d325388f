"""Servers that share a database tell each other that they are there, and how far they have written."""

import json
import socket
import time
import uuid
from collections.abc import Callable
from typing import Any

import psutil
import sqlalchemy as sql

from coilsight_service.storage.tables import servers

Server = dict[str, Any]  # a row of `servers`
ALIVE_S = 5  # a server that has been silent for longer has stopped, or has lost the database
FORGOTTEN_S = 7 * 24 * 3600
SAME_START_S = 2  # a process's start is reckoned from the clock, which may be set meanwhile


def _has_ended(server: Server) -> bool:
    """Only a process on this machine can be known to have."""
    try:
        process = psutil.Process(server["pid"])
        is_another = abs(process.create_time() - server["born_at"]) > SAME_START_S
        return bool(is_another or process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


class Presence:
    def __init__(self, *, plc: bool, webhook: bool, cameras: Callable[[], object]) -> None:
        process, self._cameras = psutil.Process(), cameras
        self.id, self.others = uuid.uuid4().hex, list[Server]()
        self._row = {"id": self.id, "host": socket.gethostname(), "pid": process.pid, "born_at": process.create_time()}
        self.serving = False
        self._row |= {"plc": plc, "webhook": webhook}

    def beat(self, connection: sql.Connection, written_to: float) -> None:
        """Every frame that reached this server before `written_to` has been recorded, or never will be."""
        now = time.time()
        others = [row._asdict() for row in connection.execute(sql.select(servers).where(servers.c.id != self.id))]
        gone = [
            one["id"]
            for one in others
            if one["seen_at"] < now - FORGOTTEN_S or (one["host"] == self._row["host"] and _has_ended(one))
        ]
        connection.execute(servers.delete().where(servers.c.id.in_([self.id, *gone])))
        news = {
            "seen_at": now,
            "serving": self.serving,
            "written_to": written_to,
            "cameras": json.dumps(self._cameras()),
        }
        connection.execute(servers.insert(), self._row | news)
        self.others = [one for one in others if one["id"] not in gone and one["seen_at"] > now - ALIVE_S]

    def leave(self, connection: sql.Connection) -> None:
        connection.execute(servers.delete().filter_by(id=self.id))
