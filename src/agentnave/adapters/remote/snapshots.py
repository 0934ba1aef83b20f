"""Calls a remote machine's `SnapshotService`, over the connection of the run that it is for."""

import asyncio
import itertools
import marshal
from typing import Any

from agentnave.adapters.posix.connection import Connection
from agentnave.adapters.posix.keeper import frames
from agentnave.adapters.posix.keeper.snapshot import Unknown
from agentnave.adapters.posix.process import parse_value

_LOST = "the connection to the remote was lost"
# A warm CLI's connection serves several runs, and may bring an answer that one gave up on.
_numbers = itertools.count()


class RemoteSnapshotCalls:
    """Keeps the connection open until `close`, even after the CLI has exited."""

    def __init__(self, connection: Connection | None) -> None:
        self._connection = connection
        if connection:
            connection.hold()

    async def call(self, method: str, seconds: float, *arguments: object) -> Any:
        if (connection := self._connection) is None:
            raise Unknown(_LOST)
        reply: asyncio.Future[tuple[Any, str | None]] = asyncio.get_running_loop().create_future()
        asked = _send(connection, method, seconds, *arguments)

        def on_snapshot(payload: bytes) -> None:
            number, value, problem = parse_value(payload)
            if number == asked and not reply.done():
                reply.set_result((value, problem))

        connection.on_snapshot = on_snapshot
        await asyncio.wait((reply, connection.ended), return_when=asyncio.FIRST_COMPLETED)
        value, problem = reply.result() if reply.done() else (None, _LOST)
        if problem:
            raise Unknown(problem)
        return value

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            _send(connection, "forget", 1)
            connection.release()


def _send(connection: Connection, *call: Any) -> int:
    number = next(_numbers)
    connection.send(frames.SNAPSHOT, marshal.dumps((number, call), frames.MARSHAL_VERSION))
    return number
