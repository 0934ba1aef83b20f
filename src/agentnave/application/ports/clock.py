"""Time. Every deadline goes through this port, so tests of the use cases never sleep."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Protocol

import anyio


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float:
        """Monotonic seconds, for durations."""
        ...

    def wall(self) -> float:
        """Seconds since the epoch, for records."""
        ...

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Timer: ...


@contextmanager
def move_on_after(clock: Clock, seconds: float) -> Generator[anyio.CancelScope]:
    """`anyio.move_on_after`, by this clock."""
    with anyio.CancelScope() as scope:
        timer = clock.call_later(seconds, scope.cancel)
        if seconds <= 0:
            scope.cancel()
        try:
            yield scope
        finally:
            timer.cancel()


async def pause(clock: Clock, seconds: float) -> None:
    with move_on_after(clock, seconds):
        await anyio.sleep_forever()
