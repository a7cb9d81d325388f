"""Notices an engine that keeps failing."""

from weakref import WeakKeyDictionary

from coilsight.engines import Engine

# After some faults of a GPU, every call fails until the process is restarted. One failure may pass; this many do not.
MAX_FAILURES_IN_A_ROW = 10


class EngineHealth:
    """Counts for each engine by itself, so that one recipe's good frames cannot hide another's failures."""

    def __init__(self) -> None:
        self._failures: WeakKeyDictionary[Engine, int] = WeakKeyDictionary()

    def note(self, engine: Engine, *, worked: bool) -> None:
        self._failures[engine] = 0 if worked else self._failures.get(engine, 0) + 1

    def keeps_failing(self, engine: Engine) -> bool:
        return self._failures.get(engine, 0) >= MAX_FAILURES_IN_A_ROW
