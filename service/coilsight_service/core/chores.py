"""Work that a server does again and again, in a thread of its own."""

import logging
import threading
from collections.abc import Callable

from coilsight_service.storage.database import StoreError

log = logging.getLogger(__name__)

RETRY_S = 1.0


class Chore:
    """`work` returns whether more is waiting, and is then called again without a pause."""

    def __init__(self, name: str, pause_s: float, work: Callable[[], bool | None]) -> None:
        self._pause_s, self._work, self._stop = pause_s, work, threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self.stop()
        self._thread.join()

    def _repeat(self) -> None:
        while not self._stop.wait(self._pause_s):
            try:
                while self._work() and not self._stop.is_set():
                    pass
            except StoreError:
                self._stop.wait(RETRY_S)  # the recorder reports a database that fails
            except Exception:
                if not self._stop.is_set():
                    log.exception("the %s failed", self._thread.name)
