"""Writes frames to the coil store behind the replies' backs. Whatever happens to the store, inspection goes on."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from coilsight_service.core.metrics import Metrics
from coilsight_service.core.outcome import Answered, Outcome
from coilsight_service.storage.database import BadRowError, Database, StoreError
from coilsight_service.storage.pictures import PictureLimits
from coilsight_service.storage.presence import Presence
from coilsight_service.storage.records import Record
from coilsight_service.storage.writing import write

log = logging.getLogger(__name__)

FLUSH_S = 0.25
RETRY_S = 1.0
MAX_BACKLOG_KB = 100_000
MAX_RECORDS_A_WRITE = 2000
BEAT_S = 0.45  # so that every other flush tells the other servers how far this one has written
# Storing a tile takes about 5 ms a megapixel. In a flood of defects, those past this budget keep only their crops.
TILE_PIXELS_A_SECOND, TILE_PIXELS_AT_ONCE = 8e6, 48e6


class Recorder:
    """While the store fails, frames wait in a bounded backlog. Past it they are dropped, and so show as a gap."""

    def __init__(
        self,
        database: Database,
        line: str | None,
        limits: PictureLimits,
        metrics: Metrics,
        presence: Presence,
        answered_to: Callable[[], float],
    ) -> None:
        """Every frame that came before `answered_to()` has had its outcome."""
        self._database, self._line, self._limits, self._metrics = database, line, limits, metrics
        self._presence, self._answered_to, self._beaten_at = presence, answered_to, -BEAT_S
        self._tiles_paid_at = 0.0  # when the budget will have paid for the tiles that were kept so far
        self._losses = 0
        self.error: str | None = None
        self._backlog: deque[Record] = deque()
        self._backlog_kb = 0
        self._counting, self._flushing, self._stop = threading.Lock(), threading.Lock(), threading.Event()
        metrics.store_backlog.set_function(lambda: len(self._backlog))
        metrics.store_up.set_function(lambda: self.error is None)
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()

    def add(self, outcome: Outcome) -> None:
        """A refused frame leaves no record, and so shows as a gap."""
        if not (isinstance(outcome, Answered) and outcome.result.coil_id):
            return
        now = time.monotonic()
        affordable = (self._tiles_paid_at - now) * TILE_PIXELS_A_SECOND < TILE_PIXELS_AT_ONCE
        with_tiles = affordable and self._limits.tile_bytes > 0 and self._backlog_kb < MAX_BACKLOG_KB / 3
        record = Record.of(outcome.result.coil_id, outcome, with_tiles=with_tiles)
        with self._counting:
            if record.tiles:
                cost_s = sum(tile.pixels.size for tile in record.tiles) / TILE_PIXELS_A_SECOND
                self._tiles_paid_at = max(self._tiles_paid_at, now) + cost_s
            if self._backlog_kb > MAX_BACKLOG_KB:
                self._metrics.store_dropped.inc()
            else:
                self._backlog.append(record)
                self._backlog_kb += record.weight

    def flush(self, *, beat: bool = False) -> None:
        """Writes what has been added so far. With `beat`, then says so to the other servers."""
        with self._flushing:
            answered_to = self._answered_to()
            with self._counting:
                waiting = list(self._backlog)
            try:
                for at in range(0, len(waiting), MAX_RECORDS_A_WRITE):
                    written = waiting[at : at + MAX_RECORDS_A_WRITE]
                    self._write(written)
                    with self._counting:
                        self._backlog_kb -= sum(self._backlog.popleft().weight for _ in written)
                    self.error = None
                if beat:
                    with self._database.writing() as connection:
                        self._presence.beat(connection, answered_to)
                    self.error, self._beaten_at = None, time.monotonic()
                self._metrics.store_errors.inc(self._database.losses - self._losses)
                self._losses = self._database.losses
            except Exception as error:
                self._metrics.store_errors.inc()
                if self.error is None:
                    log.error("frames are not being recorded: %s", error)
                self.error = str(error)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self.flush()
        if self._backlog:
            log.error("%d frames were never recorded, and will show as gaps", len(self._backlog))
        if not self.error:
            with suppress(StoreError), self._database.writing() as connection:
                self._presence.leave(connection)

    def _write(self, records: list[Record]) -> None:
        """Where a record is at fault, the records are halved until it is found, and only that one is dropped."""
        try:
            for record in records:
                record.encode()
            with self._database.writing() as connection:
                write(connection, records, self._line, self._limits)
        except Exception as error:
            if isinstance(error, StoreError) and not isinstance(error, BadRowError):
                raise
            if len(records) > 1:
                self._write(records[: len(records) // 2])
                self._write(records[len(records) // 2 :])
            else:
                self._metrics.store_dropped.inc()
                log.error("a frame cannot be recorded, and will show as a gap: %s", error)

    def _work(self) -> None:
        log.info("recording coils in %s", self._database.location)
        self.flush(beat=True)
        while not self._stop.wait(RETRY_S if self.error else FLUSH_S):
            self.flush(beat=self.error is not None or time.monotonic() > self._beaten_at + BEAT_S)
