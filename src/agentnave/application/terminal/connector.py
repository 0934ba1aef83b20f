"""Gets a window for a run: the one that holds its session, or else a new one."""

from collections.abc import Callable

from agentnave.application.ports.clock import Clock
from agentnave.application.ports.link import Link, Order, Sink
from agentnave.application.ports.multiplexer import Multiplexer, Notes, Turn
from agentnave.application.ports.tui import WINDOW_SESSION, Tui
from agentnave.application.running.roster import Roster
from agentnave.application.running.run import Run
from agentnave.application.running.warm_pool import WarmPool
from agentnave.application.terminal.link import TerminalLink
from agentnave.application.terminal.seats import Seat, Seats
from agentnave.domain.failure import LaunchError, Reason
from agentnave.domain.provider import Profile

Tuis = Callable[[str], Tui]
"""Raises `InvalidRequest` for a provider that has none."""

# A server that is there ends the run first, and can say more about it than the window can.
_GRACE_SECONDS = 2


class TerminalConnector:
    def __init__(
        self,
        tuis: Tuis,
        multiplexer: Multiplexer,
        seats: Seats,
        roster: Roster,
        warm: WarmPool,
        clock: Clock,
    ) -> None:
        self._tuis = tuis
        self._multiplexer = multiplexer
        self._seats = seats
        self._roster = roster
        self._warm = warm
        self._clock = clock

    def profile(self, provider: str) -> Profile:
        return self._tuis(provider).profile

    async def connect(self, order: Order, sink: Sink) -> Link:
        run = self._roster.live[order.invocation_id]
        # A headless CLI that was kept warm must let go of the session first.
        await self._warm.take(order.request, lambda _: False)
        seat = self._seats.of(run.id) or self._take_seat(run, order)
        seat.notes.turn.request = run.invocation.request
        run.outlives_server = seat.window.pane is not None
        self._keep_result(run, seat)
        return TerminalLink(run, order.request, seat, self._seats, sink, self._clock)

    def _take_seat(self, run: Run, order: Order) -> Seat:
        request, now = order.request, self._clock.wall()
        turn = Turn(run.id, request, now - run.seconds, request.prompt)
        if seat := self._seats.holding(request):
            seat.notes.turn, seat.awaits_answer = turn, False
        elif (request.session_id or "").startswith(WINDOW_SESSION):
            raise LaunchError("That session ended with its window.", Reason.SESSION_NOT_FOUND)
        else:
            window = self._multiplexer.create(run.id)
            seat = Seat(window, self._tuis(request.provider), Notes(turn, request.session_id))
        self._seats.assign(run.id, seat)
        seat.window.close_at(now + request.timeout_seconds + _GRACE_SECONDS)
        seat.save()
        return seat

    def _keep_result(self, run: Run, seat: Seat) -> None:
        def keep() -> None:
            if run.invocation.result:
                run.watchers.discard(keep)
                if self._seats.of(run.id) is seat:
                    seat.window.keep(run.record())

        run.watchers.add(keep)
