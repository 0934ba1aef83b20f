"""The `AgentChannel` of a headless CLI: it passes lines between a process and a driver's
conversation.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from agentnave.application.ports.channel import Closing, ConnectRequest, EventSink
from agentnave.application.ports.clock import Clock, move_on_after
from agentnave.application.ports.driver import Conversation
from agentnave.application.ports.launcher import Output, Process
from agentnave.application.running.machines import Machine
from agentnave.domain import limits
from agentnave.domain.events import Event, TurnEnded, without_endings
from agentnave.domain.failure import Exit, LaunchError
from agentnave.domain.lines import LineSplitter, LineTooLong

CANCEL_SECONDS = 0.3
"""How long a CLI gets to confirm that it has ended its turn, before its processes are ended."""


class PipedChannel:
    def __init__(
        self,
        wanted: ConnectRequest,
        machine: Machine,
        process: Process,
        conversation: Conversation,
        sink: EventSink,
        keep_warm: Callable[["PipedChannel", str], bool],
        clock: Clock,
    ) -> None:
        self._clock = clock
        self.wanted = wanted
        self._machine = machine
        self._process = process
        self._conversation = conversation
        self._sink: EventSink = sink
        self._keep_warm = keep_warm
        self._splitter = LineSplitter()
        self._notes = LineSplitter()
        self._stderr = bytearray()
        self._next_model: str | None = None
        self._has_had_a_turn = False
        self.was_stale = False
        self.timed_out = False

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    def reuse(self, wanted: ConnectRequest, sink: EventSink) -> None:
        model = wanted.request.option("model")
        self._next_model = None if model == self.wanted.request.option("model") else model
        self.wanted, self._sink = wanted, sink
        self._stderr.clear()

    def set_deadline(self, seconds: float) -> None:
        self._process.set_deadline(seconds)

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self.was_stale, self._has_had_a_turn = self._has_had_a_turn, True
        model, self._next_model = model or self._next_model, None
        wanted = self.wanted
        self.wanted = ConnectRequest(
            wanted.invocation_id, wanted.request.with_model(model), wanted.follows
        )
        self._conversation.begin_turn(text, model)
        self._flush()

    def steer(self, message_id: str, text: str) -> None:
        self._conversation.steer(message_id, text)
        self._flush()

    def interrupt(self) -> None:
        self._conversation.interrupt()
        self._flush()

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        self._conversation.answer(request_id, allow, reason)
        self._flush()

    async def listen(self) -> None:
        while output := await self._process.read():
            self._take(output)
            while path := self._conversation.path_to_resolve:
                await self._follow(path)
        exit = await self._process.stop()
        self.timed_out = exit.timed_out
        if not self.was_stale:
            self._take_lines(self._splitter.flush())
            self._conversation.conclude(exit, self.stderr)
            self._flush()

    async def close(self, how: Closing, session_id: str | None) -> Exit:
        if how is Closing.IDLE and session_id and self._keep_warm(self, session_id):
            self._process.set_deadline(None)
            self._sink = lambda _: None
            return Exit()
        gently = how in (Closing.IDLE, Closing.GENTLE)
        if not gently and self._conversation.cancel_before_stop():
            await self._await_cancelled_turn()
        exit = await self._process.stop(gently=gently)
        try:
            while output := await self._process.read():
                self._take(output)
        except LineTooLong:
            pass
        return exit

    async def _await_cancelled_turn(self) -> None:
        sink, has_ended = self._sink, False

        def note_end(events: Sequence[Event]) -> None:
            nonlocal has_ended
            has_ended |= any(isinstance(event, TurnEnded) for event in events)
            sink(without_endings(events))

        self._sink = note_end
        self._flush()
        with move_on_after(self._clock, CANCEL_SECONDS), suppress(LineTooLong):
            while not has_ended and (output := await self._process.read()):
                self._take(output)

    async def _follow(self, path: str) -> None:
        try:
            real_path = await self._machine.launcher.real_path(path)
        except LaunchError:
            real_path = None
        # An interrupt may have settled the call meanwhile.
        if self._conversation.path_to_resolve == path:
            self._conversation.on_path_resolved(real_path)
            self._flush()

    def _take(self, output: Output) -> None:
        if output.is_stderr:
            self._stderr += output.data
            del self._stderr[: -limits.STDERR_BYTES]
            self._conversation.receive_stderr(output.data)
            self._flush()
        elif output.is_from_sandbox:
            notes = self._notes.feed(output.data)
            self._sink([event for note in notes for event in self._machine.sandbox.events_in(note)])
        else:
            self.was_stale = False
            self._take_lines(self._splitter.feed(output.data))

    def _take_lines(self, lines: list[bytes]) -> None:
        heard = False
        for line in lines:
            if line and not line.isspace():
                heard = True
                self._conversation.receive(line)
        self._flush(heard)

    def _flush(self, heard: bool = False) -> None:
        if data := self._conversation.take_input():
            # A pass must be there before the CLI reads the approval.
            for command in self._conversation.take_passes():
                self._process.grant_pass(command)
            self._process.write(data)
        if (events := self._conversation.take_events()) or heard:
            self._sink(events)
