"""A machine's concurrency cap, with its first-in, first-out queue."""

from collections import deque

import anyio

from agentnave.domain import limits
from agentnave.domain.errors import RequestError


class Slots:
    def __init__(self, capacity: int) -> None:
        self.free = capacity
        self._queue: deque[anyio.Event] = deque()

    def take_ticket(self) -> anyio.Event:
        """Joins the queue.

        The event is set once the holder may run, and must always be given back.
        """
        ticket = anyio.Event()
        if self.free:
            self.free -= 1
            ticket.set()
        elif len(self._queue) < limits.QUEUED_RUNS:
            self._queue.append(ticket)
        else:
            raise RequestError(
                f"{limits.QUEUED_RUNS} runs are already queued behind AGENTNAVE_MAX_CONCURRENT. "
                "Call wait_agents or cancel_agent, then retry."
            )
        return ticket

    def position(self, ticket: anyio.Event) -> int | None:
        return self._queue.index(ticket) + 1 if ticket in self._queue else None

    def give_back(self, ticket: anyio.Event) -> None:
        if not ticket.is_set():
            self._queue.remove(ticket)
        elif self._queue:
            self._queue.popleft().set()
        else:
            self.free += 1
