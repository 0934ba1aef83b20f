"""The server's end of its connection to one keeper.

The child process is either the keeper or a command, such as `ssh`, that leads to one. Everything
runs in event loop callbacks, so an idle local keeper costs no task, thread or timer. Closing is
always safe: a keeper that loses its connection ends all its processes.
"""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from agentnave.adapters.posix.keeper import frames

_READ_SIZE = 256 * 1024
_KEPT_OUTPUT_BYTES = 2000
_EXIT_SECONDS = 5.0
"""How long the command gets to exit after the connection is closed. A keeper needs up to 2 s."""


class _Buffers(threading.local):
    """One read buffer for each thread. A new buffer for each read would cost more than the read."""

    def __init__(self) -> None:
        self.view = memoryview(bytearray(_READ_SIZE))


_buffers = _Buffers()


@dataclass(frozen=True, slots=True)
class ConnectionEnd:
    returncode: int
    last_output: str
    """The end of the command's stderr. If that is empty, of its stdout before any keeper's."""
    cause: str | None
    """Why the server abandoned the connection, if it did."""


class Connection:
    """Starts a command, and exchanges frames with it. Raises `OSError` if it cannot start.

    `preamble` is sent before any frame.
    """

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str | None, preamble: bytes = b""
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._socket, theirs = socket.socketpair()
        with theirs:
            with contextlib.suppress(OSError):
                theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _READ_SIZE)
            try:
                # It gets a session of its own, so that signals to the server's group do not
                # reach it, and `ssh` cannot prompt on the host's terminal.
                self._child = subprocess.Popen(
                    argv,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                    env=env,
                    cwd=cwd,
                    start_new_session=True,
                )
            except BaseException:
                self._socket.close()
                raise
        assert self._child.stderr
        self.pid = self._child.pid
        self.on_frame: Callable[[bytes, bytes], None] = lambda _kind, _payload: None
        self.on_snapshot: Callable[[bytes], None] = lambda _payload: None
        self.has_cli = False
        """Whether a launch was sent, and its end has not been reported."""
        self._holders = 0
        self.ended: asyncio.Future[ConnectionEnd] = self._loop.create_future()
        """Set once the command is reaped. Await it through `asyncio.wait`, which never cancels."""
        self.ready: asyncio.Future[None] = self._loop.create_future()
        """Set once the keeper's first bytes have arrived."""
        self.heard_at = self._loop.time()
        self.is_paused = False
        self.is_closed = False
        self._cause: str | None = None
        self._decoder = frames.Decoder()
        self._outbox: deque[bytes | memoryview] = deque()
        self._banner = self._stderr_tail = b""
        self._fd = self._socket.fileno()
        self._stderr = self._child.stderr
        self._socket.setblocking(False)
        os.set_blocking(self._stderr.fileno(), False)
        self._loop.add_reader(self._fd, self._receive)
        self._loop.add_reader(self._stderr.fileno(), self._read_stderr)
        if preamble:
            self._enqueue(preamble)

    def is_open(self) -> bool:
        return not self.is_closed and self._child.poll() is None

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        self._enqueue(frames.encode(kind, payload))

    def drop_unsent(self) -> None:
        """Drop the queued frames. The first stays, because it may be partly sent."""
        while len(self._outbox) > 1:
            self._outbox.pop()

    def pause(self, paused: bool) -> None:
        if paused == self.is_paused or self.is_closed:
            return
        self.is_paused = paused
        self.heard_at = self._loop.time()
        if paused:
            self._loop.remove_reader(self._fd)
        else:
            self._loop.add_reader(self._fd, self._receive)

    def wake(self) -> None:
        """Send SIGCONT to the command, in case something has stopped it."""
        self._signal(signal.SIGCONT)

    def hold(self) -> None:
        self._holders += 1

    def release(self, reuse: Callable[[], None] | None = None) -> None:
        """Call `reuse` or else close, unless somebody else still holds the connection."""
        self._holders -= 1
        if not self._holders:
            (reuse or self.close)()

    def close(self) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        self._loop.remove_reader(self._fd)
        self._loop.remove_writer(self._fd)
        self._socket.close()
        self._outbox.clear()
        self._reap(0.001, self._loop.time() + _EXIT_SECONDS)

    def abandon(self, cause: str) -> None:
        """Close and also send SIGTERM, for a command that may not notice the close."""
        if not self.is_closed:
            self._cause = cause
            self._signal(signal.SIGTERM)
            self.wake()
            self.close()

    def _signal(self, number: int) -> None:
        # Until the command is reaped, its pid cannot name another group.
        if self._child.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def _enqueue(self, data: bytes) -> None:
        if self.is_closed:
            return
        self._outbox.append(data)
        if len(self._outbox) == 1:
            self._transmit()
            if self._outbox:
                self._loop.add_writer(self._fd, self._resume_transmitting)

    def _resume_transmitting(self) -> None:
        self._transmit()
        if not self._outbox:
            self._loop.remove_writer(self._fd)

    def _transmit(self) -> None:
        try:
            while self._outbox:
                sent = self._socket.send(self._outbox[0])
                if sent < len(self._outbox[0]):
                    self._outbox[0] = memoryview(self._outbox[0])[sent:]
                    return
                self._outbox.popleft()
        except BlockingIOError:
            return
        except OSError:
            # The keeper has gone, but its last frames may still be waiting to be read.
            self._outbox.clear()

    def _receive(self) -> None:
        try:
            data: bytes | memoryview = _buffers.view[: self._socket.recv_into(_buffers.view)]
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.close()
            return
        self.heard_at = self._loop.time()
        if not self.ready.done():
            banner, hello, data = (self._banner + data).partition(frames.HELLO)
            self._banner = b"" if hello else banner[-_KEPT_OUTPUT_BYTES:]
            if hello:
                self.ready.set_result(None)
        try:
            for kind, payload in self._decoder.feed(data):
                if kind == frames.SNAPSHOT:
                    self.on_snapshot(payload)
                else:
                    self.on_frame(kind, payload)
        except (ValueError, SyntaxError, TypeError):
            self.abandon("sent something that a keeper would not")

    def _read_stderr(self) -> None:
        try:
            data = os.read(self._stderr.fileno(), frames.CHUNK)
        except BlockingIOError:
            return
        self._stderr_tail = (self._stderr_tail + data)[-_KEPT_OUTPUT_BYTES:]
        if not data:
            self._loop.remove_reader(self._stderr.fileno())

    def _reap(self, delay: float, kill_at: float) -> None:
        returncode = self._child.poll()
        if returncode is None:
            if self._loop.time() >= kill_at:
                self._signal(signal.SIGKILL)
            self._loop.call_later(delay, self._reap, min(delay * 2, 0.05), kill_at)
            return
        self._read_stderr()
        self._loop.remove_reader(self._stderr.fileno())
        self._stderr.close()
        last_output = (self._stderr_tail.strip() or self._banner.strip()).decode(errors="replace")
        self.ended.set_result(ConnectionEnd(returncode, last_output, self._cause))
