"""What the core tools do about windows."""

import anyio

from agentnave.application.ports.multiplexer import Multiplexer
from agentnave.application.ports.windows import Pane, Windows
from agentnave.application.running.background import shielded
from agentnave.application.running.roster import Roster
from agentnave.application.running.run import Run, wait_until
from agentnave.application.terminal.link import DIALOG_CHARS
from agentnave.application.terminal.recovery import Recovery
from agentnave.application.terminal.seats import Seat, Seats, holds
from agentnave.domain.errors import DialogOpen, RequestError
from agentnave.domain.lifecycle import Ending
from agentnave.domain.redaction import Redactor
from agentnave.domain.request import Request
from agentnave.domain.text import one_line


class Desk(Windows):
    def __init__(
        self,
        multiplexer: Multiplexer,
        seats: Seats,
        recovery: Recovery,
        roster: Roster,
        redactor: Redactor,
    ) -> None:
        self._multiplexer = multiplexer
        self._seats = seats
        self._recovery = recovery
        self._roster = roster
        self._redactor = redactor
        self._refreshing = anyio.Lock()

    async def refresh(self) -> None:
        async with self._refreshing:
            await shielded(self._recovery.adopt_orphans())
            for seat in self._seats:
                if not (seat.window.is_alive or self._runs_in(seat)):
                    await shielded(self._seats.vacate(seat))

    async def resolve(self, handle: str) -> str:
        # The server that held a window may have been slower to leave than this one to start.
        if handle not in self._roster.live:
            await self.refresh()
        return self._seats.latest_turn_in(handle) or handle

    async def admit(self, invocation_id: str, request: Request) -> None:
        if self._seats.of(invocation_id):
            return  # it is being taken over
        if request.terminal:
            self._multiplexer.check()
        await self.refresh()
        seat = self._seats.holding(request)
        if seat and request.terminal:
            if dialog := await self.dialog_in(seat):
                raise DialogOpen(dialog)
        elif seat:
            raise RequestError(
                f"That session is open in the window of invocation {seat.notes.turn.invocation_id}."
                " Use send_agent on it, or cancel_agent and then retry."
            )
        elif any(holds(notes, request) for _, notes in self._multiplexer.others()):
            raise RequestError(
                "That session is open in a window of another AgentNave server. "
                "Ask the user to close that window, then retry."
            )

    async def close(self, invocation_id: str) -> None:
        if (seat := self._seats.of(invocation_id)) is None:
            return
        runs = self._runs_in(seat)
        for run in runs:
            run.end(Ending.CANCELLED)
        await wait_until(runs, lambda: all(run.invocation.result for run in runs))
        await shielded(self._seats.vacate(seat))

    def pane(self, invocation_id: str) -> Pane | None:
        return self._seats.pane(invocation_id)

    async def text(self, invocation_id: str, *, whole_log: bool) -> str:
        window = self.open_seat(invocation_id).window
        if whole_log:
            return self._redactor.known(window.log())
        screen = await window.look()
        return self._redactor.likely(screen.text.rstrip()) if screen else ""

    def open_seat(self, invocation_id: str) -> Seat:
        seat = self._seats.of(invocation_id)
        if seat is None or not seat.window.is_alive:
            raise RequestError(
                "That run has no open window: it is queued, its window has closed, or it is not a "
                "terminal run. wait_agent says where it stands."
            )
        return seat

    async def dialog_in(self, seat: Seat) -> str | None:
        screen = await seat.window.look()
        dialog = screen and seat.tui.read(screen, seat.notes.turn.text).dialog
        return dialog and one_line(self._redactor.likely(dialog), DIALOG_CHARS)

    def _runs_in(self, seat: Seat) -> list[Run]:
        """Its live turn, or the one that is queued for it."""
        return [
            run
            for run in self._roster.live.values()
            if self._seats.of(run.id) is seat
            or (run.invocation.request.terminal and holds(seat.notes, run.invocation.request))
        ]
