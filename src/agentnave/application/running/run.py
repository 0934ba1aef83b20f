"""A live invocation, where its supervising task and the tool calls meet.

Tool calls only observe and signal it, so a cancelled call never ends a run.
"""

from collections.abc import Callable, Iterable, Sequence

import anyio

from agentnave.application.ports.channel import AgentChannel
from agentnave.application.ports.clock import Clock, Timer
from agentnave.application.running.machines import Machine
from agentnave.domain.events import Event
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.invocation import Invocation
from agentnave.domain.lifecycle import Ending
from agentnave.domain.provider import Interrupt
from agentnave.domain.record import RunRecord
from agentnave.domain.result import Report, Result
from agentnave.domain.text import without_colours

# How long a CLI gets to end a turn that has failed or was interrupted, before it is stopped.
TURN_END_SECONDS = 5


class Run:
    def __init__(
        self,
        invocation: Invocation,
        machine: Machine,
        clock: Clock,
        *,
        follows: str | None = None,
        in_git_repository: bool = False,
        started_at: float | None = None,
    ) -> None:
        """`started_at` is for a run that an earlier server began."""
        self.id = invocation.id
        self.invocation = invocation
        self.machine = machine
        self.follows = follows
        self.in_git_repository = in_git_repository
        self.ticket = machine.slots.take_ticket()
        self.channel: AgentChannel | None = None
        self.watchers: set[Callable[[], None]] = set()
        self.alive = anyio.CancelScope()
        """Cancelled when the invocation ends."""
        self.is_interrupting = False
        self.ends_after_turn = False
        self.outlives_server = False
        """It is in a window, where a later server can find it."""
        self._clock = clock
        self._started_at = started_at or clock.wall()
        self._began = clock.now() - (max(0, clock.wall() - started_at) if started_at else 0)
        self._turn: anyio.CancelScope | None = None
        self._turn_deadline: Timer | None = None
        self._earlier_stderr = ""

    @property
    def seconds(self) -> float:
        return self._clock.now() - self._began

    @property
    def is_in_turn(self) -> bool:
        return not (self._turn is None or self._turn.cancel_called or self.invocation.ending)

    @property
    def stderr(self) -> str:
        text = self.channel.stderr if self.channel else self._earlier_stderr
        return self.invocation.redactor.mask_suspected(without_colours(text))

    def changed(self) -> None:
        for watcher in tuple(self.watchers):
            watcher()

    def end(self, ending: Ending, cause: Failure | None = None) -> None:
        if self.invocation.end(ending, cause):
            self.alive.cancel()
            self.changed()

    def open_turn(self) -> anyio.CancelScope:
        """A scope that is cancelled when the turn is over."""
        self._turn = anyio.CancelScope()
        return self._turn

    def close_turn(self) -> None:
        if self._turn_deadline:
            self._turn_deadline.cancel()
        self._turn = self._turn_deadline = None
        self.is_interrupting = False
        self.changed()

    def detach_channel(self) -> None:
        if self.channel:
            self._earlier_stderr, self.channel = self.channel.stderr, None

    def observe(self, events: Sequence[Event]) -> None:
        self.invocation.observe(events, self.seconds)
        self._steer_turn()
        self.changed()

    def interrupt(self) -> None:
        self.is_interrupting = True
        self._steer_turn()

    def _steer_turn(self) -> None:
        if not (self._turn and self.channel and self.is_in_turn):
            return
        progress = self.invocation.progress
        # Before the CLI has opened the session, an interrupt would lose the prompt.
        interrupts = self.is_interrupting and progress.session_id is not None
        cannot_interrupt = self.invocation.profile.abilities.interrupt is Interrupt.NONE
        if progress.turn_end or (interrupts and cannot_interrupt):
            self._turn.cancel()
        elif (progress.failure or interrupts) and self._turn_deadline is None:
            self._turn_deadline = self._clock.call_later(TURN_END_SECONDS, self._turn.cancel)
            if interrupts:
                self.channel.interrupt()

    def report(self) -> Report:
        invocation = self.invocation
        if invocation.result:
            return Report(self.id, result=invocation.result, label=invocation.request.options.label)
        snapshot = invocation.snapshot(self.seconds, self.machine.slots.position(self.ticket))
        return Report(self.id, snapshot=snapshot, label=invocation.request.options.label)

    def record(self, result: Result | None = None) -> RunRecord:
        invocation = self.invocation
        result = result or invocation.result
        # An id that the CLI does not know must not become the directory's `latest`.
        is_unknown = result and result.error and result.error.reason is Reason.SESSION_NOT_FOUND
        text = "" if result else invocation.progress.text.so_far
        return RunRecord(
            id=self.id,
            request=invocation.request,
            started_at=self._started_at,
            updated_at=self._clock.wall(),
            session_id=None if is_unknown else invocation.session_id,
            partial_text=invocation.redactor.mask_known(text),
            events=invocation.log.page(),
            stderr=self.stderr,
            result=result,
        )


async def wait_until(runs: Iterable[Run], condition: Callable[[], object]) -> None:
    """Return once `condition` holds. It is tried whenever one of the runs changes."""
    if condition():
        return
    watched, came_true = tuple(runs), anyio.Event()

    def check() -> None:
        if condition():
            came_true.set()

    for run in watched:
        run.watchers.add(check)
    try:
        await came_true.wait()
    finally:
        for run in watched:
            run.watchers.discard(check)
