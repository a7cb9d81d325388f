"""Connections to the coil database: SQLite, or PostgreSQL for several servers."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError, SQLAlchemyError

from coilsight.errors import CoilsightError, InputError

log = logging.getLogger(__name__)

WRITE_LOCK = 0xC011  # any number that all servers agree on
TIMEOUT_S = 5
# PostgreSQL's classes of error that a row brings on by itself: a limit that it exceeds, or a trigger that refuses it.
ROW_FAULTS = "54", "P0"


class StoreError(CoilsightError):
    pass


class NotRecordedError(LookupError):
    pass


class BadRowError(StoreError):
    """The database works, and will never take what it was given."""


def _engine(text: str) -> sql.Engine:
    try:
        url = sql.make_url(text)
    except (ArgumentError, ValueError):
        url = sql.URL.create("unknown")
    if url.get_backend_name() in ("postgresql", "postgres"):
        limits = {"connect_timeout": TIMEOUT_S, "tcp_user_timeout": 1000 * TIMEOUT_S}
        return sql.create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, connect_args=limits)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("--database must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME")
    engine = sql.create_engine(
        url.set(database=str(Path(str(url.database)).absolute())), connect_args={"timeout": TIMEOUT_S}
    )

    @sql.event.listens_for(engine, "connect")
    def write_ahead(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode=WAL")  # readers and the writer do not wait for each other

    return engine


def _is_row_fault(error: Exception) -> bool:
    if isinstance(error, DBAPIError):
        state = getattr(error.orig, "sqlstate", None) or ""
        return isinstance(error, DataError | IntegrityError) or state.startswith(ROW_FAULTS)
    return isinstance(getattr(error, "orig", error), OverflowError | UnicodeError)


class Database:
    """Connects and migrates at first use, so that a database that is down stops no server from starting."""

    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self.url = self.engine.url.render_as_string(hide_password=False)
        self.location = self.engine.url.set(query={}).render_as_string(hide_password=True)
        self.losses = 0  # how often its file has gone
        self._sqlite = self.engine.name == "sqlite"
        self._preparing, self._migrated = threading.Lock(), False
        self._inode: int | None = None

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """All that is read within shows one moment."""
        begin = "BEGIN" if self._sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        with self._failures(), self.engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """All servers write in turn, so that what one has read still holds when it writes."""
        with self._failures(), self._locked() as connection:
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _locked(self) -> Iterator[sql.Connection]:
        with self.engine.begin() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # A server that freezes must not keep the lock from the others.
                connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{2 * TIMEOUT_S}s'")
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")
            yield connection

    @contextmanager
    def _failures(self) -> Iterator[None]:
        prepared = False
        try:
            with self._preparing:
                self._prepare()
            prepared = True
            yield
        except CommandError as error:
            raise StoreError(f"the coil database is from a newer release: {error}") from error
        except (SQLAlchemyError, OverflowError, UnicodeError) as error:
            cause = getattr(error, "orig", error)
            if prepared and _is_row_fault(error):
                raise BadRowError(f"the coil database refused a row: {cause}") from error
            self._migrated = False  # it may come back empty
            raise StoreError(f"the coil database failed: {cause}") from error

    def _prepare(self) -> None:
        # SQLite would go on writing to a file that has been deleted or replaced, and report no error.
        if self._inode is not None and self._file_number() != self._inode:
            log.error("%s was deleted or replaced: what it held is not in the file that is used now", self.location)
            self.engine.dispose()
            self._migrated, self._inode, self.losses = False, None, self.losses + 1
        if not self._migrated:
            with self._locked() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", f"{__package__}:migrations")
                command.upgrade(config, "head")
            self._migrated, self._inode = True, self._file_number()

    def _file_number(self) -> int | None:
        with suppress(OSError):
            return Path(str(self.engine.url.database)).stat().st_ino if self._sqlite else None
        return None
