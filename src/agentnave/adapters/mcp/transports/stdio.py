"""The stdio transport, on the event loop.

The SDK's own reads stdin in a thread that cannot be cancelled, so a signal would leave the server
hanging; and it hands each line to a thread, which costs more than a short call does.
"""

import os
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, cast

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from agentnave.domain.lines import LineSplitter

_CHUNK_BYTES = 256 * 1024


async def serve_stdio(server: Server[Any]) -> None:
    """Returns when the host closes either stream."""
    wire_in, wire_out = _take_over_streams()
    with anyio.CancelScope() as scope:
        stdin = cast(anyio.AsyncFile[str], _lines(wire_in))
        stdout = cast(anyio.AsyncFile[str], _Writer(wire_out, scope))
        async with stdio_server(stdin, stdout) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())


def _take_over_streams() -> tuple[int, int]:
    """Move the wire to private descriptors, out of reach of children and stray prints."""
    wire = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return wire


async def _lines(descriptor: int) -> AsyncIterator[str]:
    splitter = LineSplitter(limit=sys.maxsize)
    while chunk := await _read(descriptor):
        for line in splitter.feed(chunk):
            if line.strip():
                yield line.decode(errors="replace")
    for line in splitter.flush():
        yield line.decode(errors="replace")


async def _read(descriptor: int) -> bytes:
    while True:
        # epoll refuses files and /dev/null, which never block anyway.
        with suppress(PermissionError):
            await anyio.wait_readable(descriptor)
        try:
            return os.read(descriptor, _CHUNK_BYTES)
        except BlockingIOError:
            continue
        except OSError:
            return b""


class _Writer:
    def __init__(self, descriptor: int, serving: anyio.CancelScope) -> None:
        self._descriptor = descriptor
        self._serving = serving
        mode = os.fstat(descriptor).st_mode
        # A terminal's mode is shared with the user's shell, so that one is left blocking.
        if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            os.set_blocking(descriptor, False)

    async def write(self, text: str) -> None:
        unsent = memoryview(text.encode())
        while unsent:
            try:
                unsent = unsent[os.write(self._descriptor, unsent) :]
            except BlockingIOError:
                await anyio.wait_writable(self._descriptor)
            except OSError:
                self._serving.cancel()
                return

    async def flush(self) -> None:
        """Nothing is buffered."""
