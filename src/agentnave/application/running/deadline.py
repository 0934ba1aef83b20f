"""A run's time-out. The keeper holds it too, for a server that is paused, as by Ctrl-Z."""

from agentnave.application.ports.clock import Clock
from agentnave.application.running.run import Run
from agentnave.domain.lifecycle import Ending

# A server that is running goes first, and lets the CLI report its usage as it stops.
_KEEPER_WAITS_SECONDS = 1
# A timer that is this late shows that the server was paused.
_PAUSED_SECONDS = 0.2
# Time to read what the CLI printed during the pause. An answer that came in time still counts.
_CATCH_UP_SECONDS = 5


class Deadline:
    """Starts when it is made, and ends the run unless it is cancelled first."""

    def __init__(self, run: Run, clock: Clock) -> None:
        seconds = run.invocation.request.options.timeout_seconds
        self._run = run
        self._clock = clock
        self._due = clock.now() + seconds
        self._timer = clock.call_later(seconds, self._on_due)

    @property
    def has_passed(self) -> bool:
        return self._clock.now() >= self._due

    @property
    def seconds_for_keeper(self) -> float:
        return max(0, self._due - self._clock.now()) + _KEEPER_WAITS_SECONDS

    def cancel(self) -> None:
        self._timer.cancel()

    def _on_due(self) -> None:
        if self._clock.now() - self._due > _PAUSED_SECONDS:
            self._timer = self._clock.call_later(_CATCH_UP_SECONDS, self._end_run)
        else:
            self._end_run()

    def _end_run(self) -> None:
        self._run.end(Ending.TIMED_OUT)
