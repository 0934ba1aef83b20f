"""The use cases of the terminal tools: opening a window, showing it, and pressing keys in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentnave.application.ports.clock import Clock, move_on_after, pause
from agentnave.application.ports.multiplexer import Address, CannotShow, Multiplexer, Watch
from agentnave.application.running.roster import Roster
from agentnave.application.running.run import Run, wait_until
from agentnave.application.terminal.desk import Desk
from agentnave.application.terminal.link import LOOK_SECONDS
from agentnave.application.terminal.seats import Seats
from agentnave.application.use_cases.commands.start import Starter
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest, RequestError
from agentnave.domain.policy import Policy
from agentnave.domain.request import Task

KEY_NAMES = ("Enter", "Escape", "Tab", "Space", "BSpace", "Up", "Down", "Left", "Right")

_KEY = re.compile("|".join((*KEY_NAMES, "[A-Za-z0-9]", "C-[a-z]")))
_OPENING_SECONDS = 20
_DIALOG_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Whereabouts:
    invocation_id: str
    address: Address | None
    """None if the launch has failed."""
    pane: str | None = None
    watch: str | None = None
    """What came of showing the window."""


@dataclass(frozen=True, slots=True)
class Operator:
    starter: Starter
    desk: Desk
    seats: Seats
    multiplexer: Multiplexer
    roster: Roster
    policy: Policy
    clock: Clock
    default_watch: Watch

    async def open(self, task: Task, watch: Watch | None) -> Whereabouts:
        invocation_id = await self.starter.start(replace(task, terminal=True))
        watch = watch or self.default_watch
        run = self.roster.live.get(invocation_id)
        if run and run.ticket.is_set():
            with move_on_after(self.clock, _OPENING_SECONDS):
                await wait_until([run], lambda: run.outlives_server or run.invocation.result)
        if (pane := self.seats.pane(invocation_id)) and pane.is_alive:
            return await self._show(invocation_id, watch)
        if run is None or run.invocation.ending:
            return Whereabouts(invocation_id, None)
        seat = self.seats.holding(run.invocation.request)
        return Whereabouts(
            invocation_id,
            self.multiplexer.address(seat.window.id if seat else invocation_id),
            watch=None if watch is Watch.OFF else "Not shown: it is queued. Use watch_agent later.",
        )

    async def watch(self, handle: str, how: Watch | None) -> Whereabouts:
        found = await self.roster.find(handle)
        return await self._show(found.id, how or self.default_watch)

    async def press(self, handle: str, keys: Sequence[str]) -> str:
        """The id of the window's latest turn."""
        if not self.policy.allows(Access.ASK):
            raise RequestError(
                "press_keys can approve anything, so it needs AGENTNAVE_MAX_ACCESS=ask or more. "
                "Ask the user to answer in the window, or use cancel_agent."
            )
        for key in keys:
            if not _KEY.fullmatch(key):
                raise InvalidRequest(
                    f"{key[:40]!r} is not a key; use {', '.join(KEY_NAMES)}, one letter or digit, "
                    "or C- and a letter. Text goes through send_agent"
                )
        seat = self.desk.open_seat((await self.roster.find(handle)).id)
        latest = seat.notes.turn.invocation_id
        run = self.roster.live.get(latest)
        dialog = run and run.invocation.progress.dialog
        for key in keys:
            await seat.window.press([key])
            # Keys that arrive together are read as a paste, and Escape as half of another key.
            await pause(self.clock, LOOK_SECONDS)
        if run and dialog:
            await self._await_other_dialog(run, dialog)
        return latest

    async def _await_other_dialog(self, run: Run, answered: str) -> None:
        """Or the next wait would end at once, on the dialog that has just been answered."""
        with move_on_after(self.clock, _DIALOG_SECONDS):
            await wait_until([run], lambda: run.invocation.progress.dialog != answered)

    async def _show(self, invocation_id: str, how: Watch) -> Whereabouts:
        window = self.desk.open_seat(invocation_id).window
        try:
            outcome = None if how is Watch.OFF else await window.show(how)
        except CannotShow as reason:
            outcome = f"Not shown: {reason} Give the user the attach command."
        return Whereabouts(invocation_id, self.multiplexer.address(window.id), window.pane, outcome)
