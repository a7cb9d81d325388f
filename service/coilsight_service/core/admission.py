"""Bounds the work that the server holds, and keeps room in it for every client."""

import asyncio
from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass

from coilsight_service.core.refusals import Reason, Refusal

PLACE_SIZE = 2**20  # the pixels, or the bytes of an upload, that one place in the queue stands for


@dataclass(frozen=True)
class Ticket:
    client: Hashable
    places: int


class Admission:
    """A client is let in while it holds fewer places than are free, so that one alone never takes more than half.

    For use on the event loop only.
    """

    def __init__(self, places: int) -> None:
        self.capacity = self.free = places
        self._held: Counter[Hashable] = Counter()
        self._waiting: deque[tuple[Ticket, asyncio.Future[None]]] = deque()

    def take(self, client: Hashable, size: int) -> Ticket:
        ticket = self._ticket(client, size)
        if not self._grant(ticket):
            raise Refusal(Reason.OVERLOADED, "the queue is full: send the frame again, or add a server")
        return ticket

    async def wait(self, client: Hashable, size: int) -> Ticket:
        ticket = self._ticket(client, size)
        if not self._grant(ticket):
            granted = asyncio.get_running_loop().create_future()
            self._waiting.append((ticket, granted))
            try:
                await granted
            except asyncio.CancelledError:
                if not granted.cancelled():
                    self.give_back(ticket)
                raise
        return ticket

    def give_back(self, ticket: Ticket) -> None:
        self.free += ticket.places
        self._held[ticket.client] -= ticket.places
        if not self._held[ticket.client]:
            del self._held[ticket.client]
        for _ in range(len(self._waiting)):
            waiter, granted = self._waiting.popleft()
            if granted.cancelled():
                continue
            if self._grant(waiter):
                granted.set_result(None)
            else:
                self._waiting.append((waiter, granted))

    def _ticket(self, client: Hashable, size: int) -> Ticket:
        # The cap lets the largest frame in without locking everyone else out.
        return Ticket(client, max(1, min(size // PLACE_SIZE, self.capacity // 4)))

    def _grant(self, ticket: Ticket) -> bool:
        if self._held[ticket.client] + ticket.places > self.free:
            return False
        self.free -= ticket.places
        self._held[ticket.client] += ticket.places
        return True
