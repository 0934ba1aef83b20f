"""Tells the store how far a live run has come, so that a crash loses little of it."""

from agentnave.application.ports.clock import Clock, Timer
from agentnave.application.ports.store import RunStore
from agentnave.application.running.run import Run


class Checkpoints:
    """Saves a new session id at once, and any other change after `seconds`.

    With None, other changes are not saved.
    """

    def __init__(self, run: Run, store: RunStore, clock: Clock, seconds: float | None) -> None:
        self._run = run
        self._store = store
        self._clock = clock
        self._seconds = seconds
        self._noted_session = run.invocation.session_id
        self._timer: Timer | None = None

    def __enter__(self) -> None:
        self._run.watchers.add(self._on_change)

    def __exit__(self, *_: object) -> None:
        self._run.watchers.discard(self._on_change)
        if self._timer:
            self._timer.cancel()

    def _on_change(self) -> None:
        if self._run.invocation.session_id != self._noted_session:
            self._noted_session = self._run.invocation.session_id
            self._store.note(self._run.record())
        elif self._seconds and self._timer is None:
            self._timer = self._clock.call_later(self._seconds, self._note)

    def _note(self) -> None:
        self._timer = None
        self._store.note(self._run.record())
