"""Serves MCP on stdin and stdout, one message on each line.

The SDK has a stdio transport, but it does not suit us. It reads in a thread that cannot be
cancelled, so a signal would leave the server hanging. It takes lines of any length, and does not
answer one that is not JSON. It also waits for ever on a host that has stopped reading.
"""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.server import Server
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError

from agentnave.adapters.mcp.sent_replies import SentReplies
from agentnave.adapters.mcp.transports import messages
from agentnave.adapters.mcp.transports.wire import Wire
from agentnave.domain import limits

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 256 * 1024
# How long the last replies may take to leave, once stdin has closed.
_LAST_REPLIES_SECONDS = 1


async def serve_stdio(server: Server[Any], wire: Wire, sent: SentReplies) -> None:
    """Returns when the host closes either stream."""
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    # Sending a reply never waits for the host. If it did, a host that has stopped reading could
    # stop us reading too, and we would never see it close stdin.
    outgoing, to_host = anyio.create_memory_object_stream[SessionMessage](math.inf)

    async def talk_until_closed() -> None:
        if wire.answered:
            # The SDK learns the protocol and the client from it. Nothing else is under way, so the
            # next message is its reply, which the host already has.
            await to_server.send(SessionMessage(messages.parse(wire.answered)))
            if isinstance(reply := (await to_host.receive()).message, JSONRPCError):
                logger.error("The SDK refused the first request: %s", reply.error.message)
        group.start_soon(_read_messages, wire, to_server, refusals)
        with suppress(OSError):
            await _write_messages(wire, to_host, sent)
        group.cancel_scope.cancel()

    with to_server, incoming, outgoing, to_host, outgoing.clone() as refusals:
        async with anyio.create_task_group() as group:
            group.start_soon(talk_until_closed)
            await server.run(incoming, outgoing, server.create_initialization_options())
            group.cancel_scope.deadline = anyio.current_time() + _LAST_REPLIES_SECONDS


class _LineParser:
    """Parses each line as its end arrives. Of a line past the limit, it keeps only the two ends."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._start_of_long_line: bytes | None = None

    def feed(self, chunk: bytes) -> Iterator[SessionMessage | JSONRPCError]:
        """For each line that `chunk` ends: a message for the server, or an error for the host."""
        *last_parts, rest = chunk.split(b"\n")
        for part in last_parts:
            self._add(part)
            if parsed := self._end_line():
                yield parsed
        self._add(rest)

    def _add(self, part: bytes) -> None:
        self._line += part
        if len(self._line) > limits.REQUEST_BYTES and self._start_of_long_line is None:
            self._start_of_long_line = bytes(self._line[: messages.END_BYTES])
        if self._start_of_long_line is not None:
            self._line = self._line[-messages.END_BYTES :]

    def _end_line(self) -> SessionMessage | JSONRPCError | None:
        line, start = self._line, self._start_of_long_line
        self._line, self._start_of_long_line = bytearray(), None
        if start is not None:
            return messages.too_large(start, bytes(line)).response
        if not line or line.isspace():
            return None
        try:
            return SessionMessage(messages.parse(line))
        except messages.BadNotification:
            return None
        except messages.BadMessage as error:
            return error.response


async def _read_messages(
    wire: Wire,
    to_server: MemoryObjectSendStream[SessionMessage | Exception],
    refusals: MemoryObjectSendStream[SessionMessage],
) -> None:
    parser, is_open = _LineParser(), True
    with to_server, refusals:
        while is_open:
            is_open = bool(chunk := await _read(wire))
            # The last line may have no line feed.
            for parsed in parser.feed(chunk or b"\n"):
                if isinstance(parsed, JSONRPCError):
                    await refusals.send(SessionMessage(parsed))
                else:
                    await to_server.send(parsed)


async def _read(wire: Wire) -> bytes:
    """The next bytes, or none at the end of the stream."""
    if wire.unread or wire.has_ended:
        chunk, wire.unread = bytes(wire.unread), bytearray()
        return chunk
    while True:
        await (anyio.wait_readable(wire.input) if wire.input_can_block else anyio.sleep(0))
        try:
            return os.read(wire.input, _CHUNK_BYTES)
        except BlockingIOError:
            continue
        except OSError:
            return b""


async def _write_messages(
    wire: Wire, to_host: MemoryObjectReceiveStream[SessionMessage], sent: SentReplies
) -> None:
    """Returns when nothing more can be sent. Raises `OSError` if the host has closed stdout."""
    await _write(wire.output, bytes(wire.unsent))
    async for item in to_host:
        await _write(wire.output, messages.to_bytes(item.message) + b"\n")
        sent.on_written(item.message)


async def _write(descriptor: int, data: bytes) -> None:
    unsent = memoryview(data)
    while unsent:
        try:
            unsent = unsent[os.write(descriptor, unsent) :]
        except BlockingIOError:
            await anyio.wait_writable(descriptor)
