"""The `AgentChannel` of a CLI in a window: it types the prompt, and reports how the turn goes."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import anyio
import anyio.lowlevel

from agentnave.application.ports.channel import Closing, EventSink
from agentnave.application.ports.clock import Clock, pause
from agentnave.application.ports.launcher import Program
from agentnave.application.ports.multiplexer import WindowExit
from agentnave.application.ports.tui import WINDOW_SESSION, Screen, ScreenState, Signal
from agentnave.application.running.background import shielded
from agentnave.application.running.run import Run
from agentnave.application.terminal.turn_watch import TurnWatch
from agentnave.application.terminal.window_registry import OpenWindow, WindowRegistry
from agentnave.domain import events as ev
from agentnave.domain.failure import Exit, LaunchError
from agentnave.domain.lines import LineSplitter, LineTooLong
from agentnave.domain.permissions import Grant
from agentnave.domain.request import Request

LOOK_SECONDS = 0.2


class TerminalChannel:
    was_stale = False
    timed_out = False

    def __init__(
        self,
        run: Run,
        request: Request,
        opened: OpenWindow,
        windows: WindowRegistry,
        sink: EventSink,
        clock: Clock,
    ) -> None:
        self._run = run
        self._request = request
        self._opened = opened
        self._windows = windows
        self._sink: EventSink = sink
        self._clock = clock
        self._window, self._tui, self._turn = opened.window, opened.tui, opened.state.turn
        self._watch = self._new_watch()
        self._lines = LineSplitter()
        self._offset = 0
        self._title = ""
        self._keys: deque[str] = deque()
        self._wants_interrupt = False
        self.stderr = ""

    def begin_turn(self, text: str, model: str | None = None) -> None:
        if not self._opened.awaits_answer:
            self._turn.text, self._turn.is_submitted = text, False
        self._opened.awaits_answer = self._wants_interrupt = False
        self._watch = self._new_watch()
        self._keys.clear()
        self._opened.save_messages(self._run.invocation)

    def set_deadline(self, seconds: float) -> None:
        """Does nothing.

        The connector gave the window its own deadline, which outlasts this turn.
        """

    def steer(self, message_id: str, text: str) -> None:
        self._sink([ev.Steered(message_id, ev.Steer.REFUSED)])

    def interrupt(self) -> None:
        self._wants_interrupt = True

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        """A window raises no approval requests; its dialogs are answered with keys."""

    async def listen(self) -> None:
        if not self._turn.is_submitted and not await self._submit():
            return await self._note_exit()
        self._watch.is_submitted = True
        self._lines, self._offset = LineSplitter(), self._turn.mark
        while await self._look():
            if self._wants_interrupt and self._watch.has_begun:
                self._wants_interrupt = False
                self._keys.extend(self._tui.interrupt_keys)
            if self._keys:
                await self._window.press([self._keys.popleft()])
                self._watch.was_interrupted = not self._keys
            await pause(self._clock, LOOK_SECONDS)
        return await self._note_exit()

    async def close(self, how: Closing, session_id: str | None) -> Exit:
        if how is Closing.SHUTDOWN and self._run.outlives_server:
            return Exit()
        if how in (Closing.ABRUPT, Closing.SHUTDOWN) or not self._window.is_alive:
            sink = self._sink
            self._sink = lambda events: sink(ev.without_endings(events))
            with suppress(LineTooLong):
                await self._end_cli()
            return (await self._windows.close(self._opened)).exit
        if how is Closing.GENTLE:
            self._opened.state.launched_for = None
            if self._run.invocation.ending:
                return await self._restart_idle(session_id)
        return Exit()

    async def _end_cli(self) -> WindowExit:
        """Also reports what it did since the last look, which may be a whole command."""
        window_exit = await shielded(self._window.close())
        self._title = window_exit.last_title or self._title
        await self._hear()
        return window_exit

    async def _restart_idle(self, session_id: str | None) -> Exit:
        """No turn follows to restart the CLI, whose interrupted command may still run."""
        try:
            await self._launch(replace(self._request, session_id=session_id), None)
        except LaunchError:
            return (await self._windows.close(self._opened)).exit
        return Exit()

    def _new_watch(self) -> TurnWatch:
        known = self._opened.state.session_id
        return TurnWatch(self._tui, known or WINDOW_SESSION + self._window.id)

    async def _submit(self) -> bool:
        """False if the window went away first."""
        request, launched = self._request, self._opened.state.launched_for
        if self._window.pane and not self._window.is_alive:
            return False
        if not launched or _launch_settings(launched) != _launch_settings(request):
            prompt = self._turn.text if self._tui.takes_prompt(request) else None
            await self._mark()
            await shielded(self._launch(request, prompt))
            if prompt is not None:
                return True
        self._opened.save()
        return await self._paste()

    async def _launch(self, request: Request, prompt: str | None) -> None:
        spec = self._tui.launch(request, prompt, self._window.signals_path)
        spec = spec.confined_by(self._run.machine.sandbox)
        await self._window.run(
            Program(request.provider, self._tui.profile.executable), spec, request
        )
        self._opened.state.launched_for = replace(request, prompt="")
        self._turn.is_submitted |= prompt is not None
        self._opened.save()
        self._run.outlives_server = True
        self._sink([])

    async def _paste(self) -> bool:
        if (reading := await self._await_input_box()) is None:
            return False
        for key in self._tui.clear_keys if reading.has_draft else ():
            await self._window.press([key])
            await pause(self._clock, LOOK_SECONDS)
        if reading.has_draft and await self._await_input_box() is None:
            return False
        await self._mark()
        await self._window.press(self._tui.typed(self._turn.text))
        # Enter would approve a dialog that has opened meanwhile.
        if await self._await_input_box() is None:
            return False
        self._turn.is_submitted = True
        self._opened.save()
        await shielded(self._window.press(["Enter"]))
        return True

    async def _await_input_box(self) -> ScreenState | None:
        """Waits until two looks in a row show the input box free. None if the window is gone."""
        was_free = False
        while reading := await self._look():
            is_free = reading.is_ready and not reading.is_busy
            if is_free and was_free:
                return reading
            was_free = is_free
            await pause(self._clock, LOOK_SECONDS)
        return None

    async def _mark(self) -> None:
        """Whatever has been signalled so far belongs to earlier turns."""
        turn = self._turn
        turn.signals_path = path = await self._find_signals()
        turn.mark = self._window.size_of(path) if path else 0

    async def _find_signals(self) -> str | None:
        """The path of the signals file. None until the CLI has written to it."""
        pattern = self._tui.own_signals(self._title, self._opened.state.session_id)
        if pattern:
            return await self._run.machine.launcher.find_file(pattern)
        ours = self._window.signals_path
        return ours if self._window.size_of(ours) else None

    async def _look(self) -> ScreenState | None:
        """None once the window is gone."""
        while (screen := await self._window.look()) is None:
            if not self._window.is_alive:
                return None
            await pause(self._clock, LOOK_SECONDS)
        self._title = screen.title
        # After the capture, so that no end is inferred for which a signal has already come.
        await self._hear()
        return self._see(screen)

    def _see(self, screen: Screen) -> ScreenState:
        reading = self._tui.read(screen, self._turn.text)
        self._report(self._watch.see(screen, reading, self._clock.now()))
        return reading

    async def _hear(self) -> None:
        turn = self._turn
        if not self._watch.is_submitted:
            return
        if turn.signals_path is None:
            if (found := await self._find_signals()) is None:
                return
            turn.signals_path = found
            self._opened.save()
        while chunk := self._window.read_signals(turn.signals_path, self._offset):
            self._offset += len(chunk)
            lines = self._lines.feed(chunk)
            self._report(self._watch.hear(s for line in lines for s in self._signals_in(line)))
            await anyio.lowlevel.checkpoint()

    def _signals_in(self, line: bytes) -> Sequence[Signal]:
        return self._run.machine.sandbox.events_in(line) or self._tui.hear(line, self._request)

    def _report(self, events: Sequence[ev.Event]) -> None:
        if not events:
            return
        self._sink(events)
        session_id = self._run.invocation.session_id
        if session_id != self._opened.state.session_id:
            self._opened.state.session_id = session_id
            self._opened.save()

    async def _note_exit(self) -> None:
        window_exit = await self._end_cli()
        if self._run.invocation.progress.turn_end:
            return
        if window_exit.has_expired:
            self.timed_out = True
            return
        self.stderr = window_exit.last_words
        failure = self._watch.obstacle
        if not self._watch.has_begun and window_exit.exit.code:
            failure = self._tui.why_it_left(window_exit.last_words)
        if failure:
            self._sink([ev.Failed(failure)])


def _launch_settings(request: Request) -> tuple[object, ...]:
    """What a running TUI cannot change."""
    return request.options.provider_options, request.options.network, Grant.of(request)
