"""The `Process` port, for a CLI that runs under a keeper."""

import ast
import asyncio
import marshal
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from agentnave.adapters.posix.connection import Connection, ConnectionEnd
from agentnave.adapters.posix.keeper import frames
from agentnave.adapters.posix.keeper.sandbox import passes
from agentnave.application.ports.launcher import Output
from agentnave.domain.failure import Exit

_PAUSE_AT_BYTES = 512 * 1024
_KEPT_WHILE_STOPPING = 16 * 1024 * 1024
_CHUNK_COST = 128
"""Added to the size of each piece of output, so that many tiny pieces reach the limits too."""
_STOP_SECONDS = 10.0
"""A keeper stops within 2 s. One that takes this long is stuck, even on a busy machine."""


class Tracked(NamedTuple):
    """What a keeper that is no subreaper last told of its `ProcessTree`."""

    known: dict[int, str]
    looked_at: float
    """On the monotonic clock of the keeper's machine."""


CleanUp = Callable[[ConnectionEnd, Tracked], Awaitable[Exit]]
"""Cleans up after a keeper that ended without a report, given the processes that it last saw."""


def parse_value(payload: bytes) -> Any:
    return ast.literal_eval(payload.decode("ascii"))


class SupervisedProcess:
    def __init__(
        self, connection: Connection, clean_up: CleanUp, reuse: Callable[[], None]
    ) -> None:
        """`reuse` is called at the exit, if the keeper can take another run."""
        self._loop = asyncio.get_running_loop()
        self.reply: asyncio.Future[Any] = self._loop.create_future()
        """The keeper's answer to the launch message."""
        self.exit: asyncio.Future[Exit] = self._loop.create_future()
        self._connection = connection
        self._clean_up = clean_up
        self._reuse = reuse
        self._keeper_is_reusable = False
        self._clean_up_task: asyncio.Task[None] | None = None
        self._tracked = Tracked({}, 0.0)
        self._unread: deque[Output] = deque()
        self._unread_size = 0
        self._changed = asyncio.Event()
        self._stop_timer: asyncio.TimerHandle | None = None
        connection.hold()
        connection.has_cli = True
        connection.on_frame = self._on_frame
        connection.ended.add_done_callback(self._on_ended)

    def write(self, data: bytes) -> None:
        if self._stop_timer is None:
            for start in range(0, len(data), frames.CHUNK):
                self._send(frames.INPUT, data[start : start + frames.CHUNK])

    def grant_pass(self, command: str) -> None:
        self._send(frames.PASS, passes.name_for(command).encode())

    def set_deadline(self, seconds: float | None) -> None:
        value = None if seconds is None else float(seconds)
        self._send(frames.DEADLINE, marshal.dumps(value, frames.MARSHAL_VERSION))

    async def read(self) -> Output | None:
        if self._unread or self.exit.done():
            await asyncio.sleep(0)  # Let the loop do other work while a CLI prints without pause.
        while not self._unread:
            if self.exit.done():
                return None
            self._changed.clear()
            await self._changed.wait()
        output = self._take()
        if self._unread_size <= _PAUSE_AT_BYTES // 2 and not self.exit.done():
            self._connection.pause(False)
        return output

    async def stop(self, *, gently: bool = False) -> Exit:
        if self.exit.done():
            return self.exit.result()
        if self._stop_timer is None:
            connection = self._connection
            self._stop_timer = self._loop.call_later(
                _STOP_SECONDS, connection.abandon, "did not answer the request to stop"
            )
            if not gently:
                connection.drop_unsent()
            connection.send(frames.STOP_GENTLY if gently else frames.STOP)
            connection.pause(False)
            connection.wake()
        return await asyncio.shield(self.exit)

    def _send(self, kind: bytes, payload: bytes) -> None:
        # After the exit, the connection may be another CLI's.
        if not self.exit.done():
            self._connection.send(kind, payload)

    def _on_frame(self, kind: bytes, payload: bytes) -> None:
        if kind in (frames.STDOUT, frames.STDERR):
            self._keep(Output(payload, kind == frames.STDERR))
        elif kind == frames.SANDBOX_NOTES:
            self._keep(Output(payload, is_from_sandbox=True))
        elif kind == frames.REPLY and not self.reply.done():
            pid, refusal = parse_value(payload)
            self.reply.set_result((pid, refusal))
            if refusal:
                self._finish(Exit())
        elif kind == frames.TRACKED:
            self._tracked = Tracked(*parse_value(payload))
        elif kind == frames.REUSABLE:
            self._keeper_is_reusable = True
        elif kind == frames.EXIT:
            self._finish(Exit(**parse_value(payload)))

    def _keep(self, output: Output) -> None:
        self._unread.append(output)
        self._unread_size += len(output.data) + _CHUNK_COST
        self._changed.set()
        if self._stop_timer is None and self._unread_size >= _PAUSE_AT_BYTES:
            self._connection.pause(True)
        while self._unread_size > _KEPT_WHILE_STOPPING:
            self._take()

    def _take(self) -> Output:
        output = self._unread.popleft()
        self._unread_size -= len(output.data) + _CHUNK_COST
        return output

    def _on_ended(self, ended: asyncio.Future[ConnectionEnd]) -> None:
        if not self.exit.done():
            self._clean_up_task = self._loop.create_task(self._finish_lost(ended.result()))

    async def _finish_lost(self, ending: ConnectionEnd) -> None:
        try:
            self._finish(await self._clean_up(ending, self._tracked))
        except (OSError, RuntimeError) as error:
            lost = f"The run's keeper ended, and its processes could not be looked for: {error}."
            self._finish(Exit(lost=lost))

    def _finish(self, exit: Exit) -> None:
        if self.exit.done():
            return
        if self._stop_timer:
            self._stop_timer.cancel()
        self.exit.set_result(exit)
        self._changed.set()
        connection = self._connection
        connection.has_cli = False
        connection.on_frame = lambda _kind, _payload: None
        connection.ended.remove_done_callback(self._on_ended)
        connection.pause(False)
        if self._keeper_is_reusable:
            connection.drop_unsent()
        connection.release(self._reuse if self._keeper_is_reusable else None)
