"""Gets a window for a run: the one that holds its session, or else a new one."""

from collections.abc import Callable

from agentnave.application.ports.channel import AgentChannel, ConnectRequest, EventSink
from agentnave.application.ports.clock import Clock
from agentnave.application.ports.multiplexer import Multiplexer, WindowState, WindowTurn
from agentnave.application.ports.tui import WINDOW_SESSION, Tui
from agentnave.application.running.registry import RunRegistry
from agentnave.application.running.run import Run
from agentnave.application.running.warm_pool import WarmPool
from agentnave.application.terminal.channel import TerminalChannel
from agentnave.application.terminal.window_registry import OpenWindow, WindowRegistry
from agentnave.domain.failure import LaunchError, Reason
from agentnave.domain.provider import Profile

Tuis = Callable[[str], Tui]
"""Raises `InvalidRequest` for a provider that has none."""

# The window's deadline comes later than the server's, since a server can report more.
_GRACE_SECONDS = 2


class TerminalConnector:
    def __init__(
        self,
        tuis: Tuis,
        multiplexer: Multiplexer,
        windows: WindowRegistry,
        registry: RunRegistry,
        warm: WarmPool,
        clock: Clock,
    ) -> None:
        self._tuis = tuis
        self._multiplexer = multiplexer
        self._windows = windows
        self._registry = registry
        self._warm = warm
        self._clock = clock

    def profile(self, provider: str) -> Profile:
        return self._tuis(provider).profile

    async def connect(self, wanted: ConnectRequest, sink: EventSink) -> AgentChannel:
        run = self._registry.live[wanted.invocation_id]
        # A headless CLI that was kept warm must let go of the session first.
        await self._warm.take(wanted.request, lambda _: False)
        opened = self._windows.of(run.id) or self._window_for(run, wanted)
        opened.state.turn.request = run.invocation.request
        run.outlives_server = opened.window.pane is not None
        self._save_on_change(run, opened)
        return TerminalChannel(run, wanted.request, opened, self._windows, sink, self._clock)

    def _window_for(self, run: Run, wanted: ConnectRequest) -> OpenWindow:
        request, now = wanted.request, self._clock.wall()
        turn = WindowTurn(run.id, request, now - run.seconds, request.prompt)
        if opened := self._windows.holding(request):
            opened.state.turn, opened.awaits_answer = turn, False
        elif (request.session_id or "").startswith(WINDOW_SESSION):
            raise LaunchError("That session ended with its window.", Reason.SESSION_NOT_FOUND)
        else:
            window = self._multiplexer.create(run.id)
            opened = OpenWindow(
                window, self._tuis(request.provider), WindowState(turn, request.session_id)
            )
        self._windows.assign(run.id, opened)
        opened.window.close_at(now + request.options.timeout_seconds + _GRACE_SECONDS)
        opened.save()
        return opened

    def _save_on_change(self, run: Run, opened: OpenWindow) -> None:
        """Keeps the window's files up to date with what a later server would need of this run."""

        def save() -> None:
            invocation, is_its_window = run.invocation, self._windows.of(run.id) is opened
            if invocation.result:
                run.watchers.discard(save)
                if is_its_window:
                    opened.window.keep(run.record())
            elif is_its_window and not invocation.ending:
                opened.save_messages(invocation)

        run.watchers.add(save)
