"""The last rate or usage limit that each provider ran into."""

from dataclasses import dataclass

from agentnave.application.ports.clock import Clock
from agentnave.domain.failure import Reason
from agentnave.domain.result import Result


@dataclass(frozen=True, slots=True)
class LimitSeen:
    reason: Reason
    seconds_ago: int
    retry_after_seconds: int | None = None


class RateLimitHistory:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._seen: dict[str, tuple[Reason, float, int | None]] = {}

    def note(self, result: Result, *, was_rate_limited: bool) -> None:
        error, now = result.error, self._clock.wall()
        if error and error.reason and error.reason in (Reason.RATE_LIMITED, Reason.QUOTA_EXHAUSTED):
            self._seen[result.provider] = (error.reason, now, error.retry_after_seconds)
        elif was_rate_limited:
            self._seen[result.provider] = (Reason.RATE_LIMITED, now, None)

    def last(self, provider: str) -> LimitSeen | None:
        if provider not in self._seen:
            return None
        reason, when, delay = self._seen[provider]
        age = round(self._clock.wall() - when)
        return LimitSeen(reason, age, None if delay is None else max(0, delay - age))
