"""A clock that moves only when it is told to."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class _FakeTimer:
    due: float
    callback: Callable[[], object]
    pending: list["_FakeTimer"]

    def cancel(self) -> None:
        if self in self.pending:
            self.pending.remove(self)


class FakeClock:
    def __init__(self, wall_time: float = 1_800_000_000) -> None:
        self._epoch = wall_time
        self._now = 0.0
        self._pending: list[_FakeTimer] = []

    def now(self) -> float:
        return self._now

    def wall(self) -> float:
        return self._epoch + self._now

    def call_later(self, seconds: float, callback: Callable[[], object]) -> _FakeTimer:
        timer = _FakeTimer(self._now + max(seconds, 0), callback, self._pending)
        self._pending.append(timer)
        return timer

    def advance(self, seconds: float) -> None:
        """Move on, firing the timers that fall due, in order."""
        end = self._now + seconds
        while due := [timer for timer in self._pending if timer.due <= end]:
            timer = min(due, key=lambda timer: timer.due)
            timer.cancel()
            self._now = timer.due
            timer.callback()
        self._now = end
