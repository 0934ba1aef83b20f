"""A CLI under a keeper, as the `Process` port sees it."""

import ast
import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from agentnave.adapters.posix.connection import Connection, ConnectionEnd
from agentnave.adapters.posix.keeper import frames
from agentnave.application.ports.launcher import Output
from agentnave.domain.failure import Exit

_HOLD_BACK_AT = 512 * 1024
_KEPT_WHILE_STOPPING = 16 * 1024 * 1024
_CHUNK_COST = 128
"""Counted for each piece beside its bytes, so that many tiny ones are bounded too."""
_STOP_SECONDS = 10.0
"""A keeper needs two. One that takes this long is not merely on a busy machine."""

Salvage = Callable[[ConnectionEnd, dict[int, str]], Awaitable[Exit]]
"""Cleans up after a keeper that went without a report, given the members that it last saw."""


def parse_value(payload: bytes) -> Any:
    return ast.literal_eval(payload.decode("ascii"))


class KeptProcess:
    def __init__(self, connection: Connection, salvage: Salvage) -> None:
        self._loop = asyncio.get_running_loop()
        self.reply: asyncio.Future[Any] = self._loop.create_future()
        """The keeper's answer to the launch order."""
        self.exit: asyncio.Future[Exit] = self._loop.create_future()
        self._connection = connection
        self._salvage = salvage
        self._salvaging: asyncio.Task[None] | None = None
        self._tracked: dict[int, str] = {}
        self._unread: deque[Output] = deque()
        self._unread_size = 0
        self._news = asyncio.Event()
        self._stop_deadline: asyncio.TimerHandle | None = None
        connection.on_frame = self._on_frame
        connection.ended.add_done_callback(self._on_ended)

    def write(self, data: bytes) -> None:
        if self._stop_deadline is None:
            for start in range(0, len(data), frames.CHUNK):
                self._connection.send(frames.INPUT, data[start : start + frames.CHUNK])

    async def read(self) -> Output | None:
        if self._unread or self.exit.done():
            await asyncio.sleep(0)  # A flood must not starve the loop's other work.
        while not self._unread:
            if self.exit.done():
                return None
            self._news.clear()
            await self._news.wait()
        output = self._take()
        if self._unread_size <= _HOLD_BACK_AT // 2:
            self._connection.pause(False)
        return output

    async def stop(self, *, gently: bool = False) -> Exit:
        if self.exit.done():
            return self.exit.result()
        if self._stop_deadline is None:
            connection = self._connection
            self._stop_deadline = self._loop.call_later(
                _STOP_SECONDS, connection.abandon, "did not answer the order to stop"
            )
            if not gently:
                connection.drop_unsent()
            connection.send(frames.STOP_GENTLY if gently else frames.STOP)
            connection.pause(False)
            connection.wake()
        return await asyncio.shield(self.exit)

    def _on_frame(self, kind: bytes, payload: bytes) -> None:
        if kind in (frames.STDOUT, frames.STDERR):
            self._keep(Output(payload, kind == frames.STDERR))
        elif kind == frames.REPLY and not self.reply.done():
            pid, refusal = parse_value(payload)
            self.reply.set_result((pid, refusal))
            if refusal:
                self._finish(Exit())
        elif kind == frames.TRACKED:
            self._tracked = parse_value(payload)
        elif kind == frames.EXIT:
            self._finish(Exit(**parse_value(payload)))

    def _keep(self, output: Output) -> None:
        self._unread.append(output)
        self._unread_size += len(output.data) + _CHUNK_COST
        self._news.set()
        if self._stop_deadline is None and self._unread_size >= _HOLD_BACK_AT:
            self._connection.pause(True)
        while self._unread_size > _KEPT_WHILE_STOPPING:
            self._take()

    def _take(self) -> Output:
        output = self._unread.popleft()
        self._unread_size -= len(output.data) + _CHUNK_COST
        return output

    def _on_ended(self, ended: asyncio.Future[ConnectionEnd]) -> None:
        if not self.exit.done():
            self._salvaging = self._loop.create_task(self._finish_lost(ended.result()))

    async def _finish_lost(self, ending: ConnectionEnd) -> None:
        try:
            self._finish(await self._salvage(ending, self._tracked))
        except (OSError, RuntimeError) as error:
            lost = f"The run's keeper went, and its processes could not be looked for: {error}."
            self._finish(Exit(lost=lost))

    def _finish(self, exit: Exit) -> None:
        if self.exit.done():
            return
        if self._stop_deadline:
            self._stop_deadline.cancel()
        self.exit.set_result(exit)
        self._news.set()
        self._connection.close()
