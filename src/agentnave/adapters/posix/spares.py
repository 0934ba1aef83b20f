"""The keepers that wait for a launch."""

import asyncio
from collections.abc import Iterator
from itertools import islice

from agentnave.adapters.posix.connection import Connection


class SpareKeepers:
    """A keeper that has waited `linger_seconds` is closed, unless no more than `kept` are left."""

    def __init__(self, linger_seconds: float, kept: int) -> None:
        self._linger_seconds = linger_seconds
        self._kept = kept
        self._timers: dict[Connection, asyncio.TimerHandle] = {}

    def waiting(self) -> Iterator[Connection]:
        """Lazy, since each costs a system call, and hundreds wait after a large batch."""
        return (connection for connection in self._timers if connection.is_open())

    def add(self, connection: Connection) -> None:
        loop = asyncio.get_running_loop()
        self._timers[connection] = loop.call_later(self._linger_seconds, self._expire, connection)

    def take(self) -> Connection | None:
        """The latest one, so that those which are not needed expire."""
        while self._timers:
            connection, timer = self._timers.popitem()
            timer.cancel()
            if connection.is_open():
                return connection
        return None

    def _expire(self, connection: Connection) -> None:
        if any(islice(self.waiting(), self._kept, None)):
            del self._timers[connection]
            connection.close()
