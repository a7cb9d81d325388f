"""Bounds the memory of gRPC messages that are on their way in.

gRPC tells a message's size only once it has received all of it, and receives no more than a small window of a
message that nobody has asked for. So the bound is on how many are asked for at once.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import psutil

T = TypeVar("T")

# A read that is still open after this long no longer counts, so that a stalled or idle caller holds nobody up.
LEASE_S = 0.05
# That is unless large messages are plainly coming in: the process's size has changed by this much in that time.
GROWTH_BYTES = 2**20
MAX_LEASE_S = 1.0
POLL_S = 0.005  # how often a hold is looked at


class Intake:
    """The latest caller goes first, so that any number of idle ones delay it by one lease at most."""

    def __init__(self, reads: int, hold: Callable[[], bool] = lambda: False) -> None:
        """While `hold` is true, no read begins."""
        self._reads, self._hold, self._process = reads, hold, psutil.Process()
        self._open: dict[asyncio.Future[None], float] = {}  # when each began
        self._waiting: list[asyncio.Future[None]] = []
        self._watcher: asyncio.Task[None] | None = None

    async def read(self, receive: Callable[[], Awaitable[T]]) -> T:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._let_in()
        if not turn.done() and not self._watcher:
            self._watcher = asyncio.create_task(self._watch())
        try:
            await turn
            return await receive()
        finally:
            self._open.pop(turn, None)
            # Not at once: the message must first have been taken into the queue or refused.
            if self._waiting:
                turn.get_loop().call_soon(self._let_in)

    def _let_in(self) -> None:
        while self._waiting and len(self._open) < self._reads and not self._hold():
            if not (turn := self._waiting.pop()).done():
                self._open[turn] = time.monotonic()
                turn.set_result(None)

    async def _watch(self) -> None:
        size, slept = self._process.memory_info().rss, 0.0
        while self._waiting:
            await asyncio.sleep(POLL_S)
            if (slept := slept + POLL_S) >= LEASE_S:
                size, before, slept = self._process.memory_info().rss, size, 0.0
                since = time.monotonic() - (MAX_LEASE_S if abs(size - before) >= GROWTH_BYTES else LEASE_S)
                self._open = {turn: began for turn, began in self._open.items() if began > since}
            self._let_in()
        self._watcher = None
