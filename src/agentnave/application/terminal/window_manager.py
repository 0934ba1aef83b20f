"""Finds, reads and closes terminal windows for the core tools."""

import anyio

from agentnave.application.ports.multiplexer import Multiplexer
from agentnave.application.ports.windows import Pane
from agentnave.application.running.background import shielded
from agentnave.application.running.registry import RunRegistry
from agentnave.application.running.run import Run, wait_until
from agentnave.application.terminal.recovery import Recovery
from agentnave.application.terminal.window_registry import OpenWindow, WindowRegistry, holds
from agentnave.domain.errors import DialogOpen, RequestError
from agentnave.domain.lifecycle import Ending
from agentnave.domain.limits import DIALOG_CHARS
from agentnave.domain.redaction import Redactor
from agentnave.domain.request import Request
from agentnave.domain.text import one_line


class WindowManager:
    """The `Windows` port of a server whose `terminal` toolset is on."""

    def __init__(
        self,
        multiplexer: Multiplexer,
        windows: WindowRegistry,
        recovery: Recovery,
        registry: RunRegistry,
        redactor: Redactor,
    ) -> None:
        self._multiplexer = multiplexer
        self._windows = windows
        self._recovery = recovery
        self._registry = registry
        self._redactor = redactor
        self._refreshing = anyio.Lock()

    async def refresh(self) -> None:
        async with self._refreshing:
            await shielded(self._recovery.adopt_orphans())
            for opened in self._windows:
                if not (opened.window.is_alive or self._runs_in(opened)):
                    await shielded(self._windows.close(opened))

    async def resolve(self, handle: str) -> str:
        # The server that held a window may have been slower to leave than this one to start.
        if handle not in self._registry.live:
            await self.refresh()
        return self._windows.latest_turn_in(handle) or handle

    async def admit(self, request: Request) -> None:
        if request.options.terminal:
            self._multiplexer.check()
        await self.refresh()
        opened = self._windows.holding(request)
        if opened and request.options.terminal:
            if dialog := await self.dialog_in(opened):
                raise DialogOpen(dialog)
        elif opened:
            holder = opened.state.turn.invocation_id
            raise RequestError(
                f"That session is open in the window of invocation {holder}."
                " Use send_agent on it, or cancel_agent and then retry."
            )
        elif any(holds(state, request) for _, state in self._multiplexer.others()):
            raise RequestError(
                "That session is open in a window of another AgentNave server. "
                "Ask the user to close that window, then retry."
            )

    async def close(self, invocation_id: str) -> None:
        if (opened := self._windows.of(invocation_id)) is None:
            return
        runs = self._runs_in(opened)
        for run in runs:
            run.end(Ending.CANCELLED)
        await wait_until(runs, lambda: all(run.invocation.result for run in runs))
        await shielded(self._windows.close(opened))

    def pane(self, invocation_id: str) -> Pane | None:
        return self._windows.pane(invocation_id)

    async def text(self, invocation_id: str, *, whole_log: bool) -> str:
        window = self.live_window(invocation_id).window
        if whole_log:
            return self._redactor.mask_known(window.log())
        screen = await window.look()
        return self._redactor.mask_suspected(screen.text.rstrip()) if screen else ""

    def live_window(self, invocation_id: str) -> OpenWindow:
        opened = self._windows.of(invocation_id)
        if opened is None or not opened.window.is_alive:
            raise RequestError(
                "That run has no open window: it is queued, its window has closed, or it is not a "
                "terminal run. wait_agent says where it stands."
            )
        return opened

    async def dialog_in(self, opened: OpenWindow) -> str | None:
        screen = await opened.window.look()
        dialog = screen and opened.tui.read(screen, opened.state.turn.text).dialog
        return dialog and one_line(self._redactor.mask_suspected(dialog), DIALOG_CHARS)

    def _runs_in(self, opened: OpenWindow) -> list[Run]:
        """The run that the window is working on, or the one that is queued for it."""
        return [
            run
            for run in self._registry.live.values()
            if self._windows.of(run.id) is opened
            or (
                run.invocation.request.options.terminal
                and holds(opened.state, run.invocation.request)
            )
        ]
