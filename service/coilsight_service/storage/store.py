"""The coil database: SQLite, or PostgreSQL for several servers."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from coilsight.errors import CoilsightError, InputError
from coilsight.inspection.result import Verdict
from coilsight_service.storage.records import Record, Row
from coilsight_service.storage.tables import NO_PASS, coils, crops, defects, ends, frames

MIGRATION_LOCK = 0xC011  # any number that all servers agree on
TIMEOUT_S = 5


class StoreError(CoilsightError):
    pass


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


class CoilStore:
    """Connects and migrates at first use, so that a database that is down stops no server from starting."""

    def __init__(self, url: str, keep_crops: int) -> None:
        self._engine, self._keep_crops = _engine(url), keep_crops
        self._insert: Any = sqlite.insert if self._engine.name == "sqlite" else postgresql.insert
        self._migrating, self._migrated = threading.Lock(), False
        self.location = self._engine.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            with self._migrating:
                if not self._migrated:
                    self._migrate()
            with self._engine.begin() as connection:
                yield connection
        except CommandError as error:
            raise StoreError(f"the coil database is from a newer release: {error}") from error
        except SQLAlchemyError as error:
            self._migrated = False  # it may come back empty
            raise StoreError(f"the coil database failed: {getattr(error, 'orig', error)}") from error

    def _migrate(self) -> None:
        with self._engine.begin() as connection:
            lock = (
                "BEGIN IMMEDIATE"
                if self._engine.name == "sqlite"
                else f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
            )
            connection.exec_driver_sql(lock)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", f"{__package__}:migrations")
            command.upgrade(config, "head")
        self._migrated = True

    def _upsert(self, table: sql.Table, where: Any = None) -> Any:
        insert = self._insert(table)
        changes = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        return insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=changes, where=where)

    def write(self, records: Sequence[Record]) -> None:
        """A frame that is sent again counts once: its first verdict stands, unless that was `undecided`."""
        touched = sorted({record.frame["coil_id"] for record in records})  # in one order, or servers would deadlock
        statements = [
            (self._upsert(coils), [{"coil_id": coil_id, "updated_at": time.time()} for coil_id in touched]),
            (self._upsert(frames, frames.c.verdict == Verdict.UNDECIDED.value), [one.frame for one in records]),
            (self._insert(defects).on_conflict_do_nothing(), [row for one in records for row in one.defects]),
            (self._insert(crops).on_conflict_do_nothing(), [row for one in records for row in one.crops]),
        ]
        with self._transaction() as connection:
            for statement, rows in statements:
                if rows:
                    connection.execute(statement, rows)
            if statements[-1][1]:
                newest = sql.select(sql.func.max(crops.c.id)).scalar_subquery()
                connection.execute(crops.delete().where(crops.c.id <= newest - self._keep_crops))

    def end(self, coil_id: str, pass_no: int | None, length_m: float) -> None:
        with self._transaction() as connection:
            connection.execute(self._upsert(coils), {"coil_id": coil_id, "updated_at": time.time()})
            end = {"coil_id": coil_id, "pass_no": NO_PASS if pass_no is None else pass_no, "length_m": length_m}
            connection.execute(self._upsert(ends), end)

    def _rows(self, query: sql.Executable) -> Sequence[sql.Row[Any]]:
        with self._transaction() as connection:
            return connection.execute(query).all()

    def latest_coils(self, limit: int, offset: int) -> list[Row]:
        page = sql.select(coils).order_by(coils.c.updated_at.desc()).limit(limit).offset(offset).subquery()
        count = sql.select(sql.func.count()).where(frames.c.coil_id == page.c.coil_id).scalar_subquery()
        return [
            row._asdict()
            for row in self._rows(sql.select(page, count.label("frames")).order_by(page.c.updated_at.desc()))
        ]

    def latest_defects(self, limit: int) -> list[Row]:
        return [
            row._asdict() for row in self._rows(sql.select(defects).order_by(defects.c.recorded_at.desc()).limit(limit))
        ]

    def crop(self, name: str) -> bytes | None:
        return next((bytes(row.jpeg) for row in self._rows(sql.select(crops.c.jpeg).where(crops.c.crop == name))), None)

    def lengths(self, coil_id: str) -> dict[int, float]:
        return {row.pass_no: row.length_m for row in self._rows(sql.select(ends).where(ends.c.coil_id == coil_id))}

    def tracks(self, coil_id: str) -> Sequence[sql.Row[Any]]:
        """Each camera's share of each pass and side."""
        track = frames.c.pass_no, frames.c.side, frames.c.camera
        summary = (
            sql.func.count().label("frames"),
            sql.func.min(frames.c.from_mm).label("from_mm"),
            sql.func.max(frames.c.to_mm).label("to_mm"),
        )
        return self._rows(
            sql.select(*track, *summary).where(frames.c.coil_id == coil_id).group_by(*track).order_by(*track)
        )

    def stretches(self, coil_id: str, pass_no: int, side: str, camera: str) -> Sequence[sql.Row[Any]]:
        """(position, length, whether undecided) of each of a track's frames that has a position."""
        query = sql.select(
            frames.c.position_m, frames.c.length_m, sql.case((frames.c.verdict == Verdict.UNDECIDED.value, 1), else_=0)
        )
        track = query.filter_by(coil_id=coil_id, pass_no=pass_no, side=side, camera=camera)
        return self._rows(track.where(frames.c.position_m.is_not(None)))

    def defects(self, coil_id: str) -> Sequence[sql.Row[Any]]:
        wanted = (column for column in defects.c if column.name not in ("coil_id", "place", "number", "recorded_at"))
        return self._rows(sql.select(*wanted).where(defects.c.coil_id == coil_id))

    def close(self) -> None:
        self._engine.dispose()
