"""Bounds the work that the server holds, and keeps room in it for every client."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass

from coilsight_service.core.refusals import Reason, Refusal

PLACE_SIZE = 2**20  # the pixels, or the bytes of an upload, that one place in the queue stands for
MAX_WAITING_QUEUES = 4  # frames that wait for a place may fill the queue this many times


@dataclass(frozen=True)
class Ticket:
    client: Hashable
    places: int


class Admission:
    """A client is let in while it holds fewer places than are free, so that one alone takes about half.

    A frame's size plays no part in that, so a large frame gets its turn as a small one does. It may overfill the
    queue, by a quarter at most. For use on the event loop only.
    """

    def __init__(self, places: int) -> None:
        self.capacity = self.free = places
        self._held: Counter[Hashable] = Counter()
        self._waiting: deque[tuple[Ticket, asyncio.Future[None]]] = deque()
        self._waiting_places = 0

    @property
    def crowded(self) -> bool:
        """Whether so many frames wait for a place that no more should be read."""
        return self._waiting_places >= self.capacity

    def check_room(self, client: Hashable) -> None:
        if self._held[client] >= self.free:
            raise _overloaded()

    def take(self, client: Hashable, size: int) -> Ticket:
        self.check_room(client)
        ticket = self._ticket(client, size)
        self._grant(ticket)
        return ticket

    async def wait(self, client: Hashable, size: int, deadline: float) -> Ticket:
        """Raises `TimeoutError` at the deadline."""
        ticket = self._ticket(client, size)
        if self._grant(ticket):
            return ticket
        if self._waiting_places >= MAX_WAITING_QUEUES * self.capacity:
            raise _overloaded()
        granted = asyncio.get_running_loop().create_future()
        self._waiting.append((ticket, granted))
        self._waiting_places += ticket.places
        try:
            await asyncio.wait_for(granted, deadline - time.monotonic())
        except BaseException:
            if granted.done() and not granted.cancelled() and not granted.exception():
                self.give_back(ticket)
            raise
        finally:
            self._waiting_places -= ticket.places
        return ticket

    def give_back(self, ticket: Ticket) -> None:
        self.free += ticket.places
        self._held[ticket.client] -= ticket.places
        if not self._held[ticket.client]:
            del self._held[ticket.client]
        for _ in range(len(self._waiting)):
            waiter, granted = self._waiting.popleft()
            if granted.done():
                continue
            if self._grant(waiter):
                granted.set_result(None)
            else:
                self._waiting.append((waiter, granted))

    def _ticket(self, client: Hashable, size: int) -> Ticket:
        # The cap lets the largest frame in without locking everyone else out.
        return Ticket(client, max(1, min(size // PLACE_SIZE, self.capacity // 4)))

    def _grant(self, ticket: Ticket) -> bool:
        if self._held[ticket.client] >= self.free:
            return False
        self.free -= ticket.places
        self._held[ticket.client] += ticket.places
        return True


def _overloaded() -> Refusal:
    return Refusal(Reason.OVERLOADED, "the queue is full: send the frame again, or add a server")
