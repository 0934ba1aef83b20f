"""The keeper's event loop. It moves bytes between the server and the CLI's pipes.

The connection to the server is always read, so an unread prompt or unread output cannot delay a
stop. The CLI's output is read only while the server keeps up. A CLI that prints faster has to wait,
and memory does not grow.

The run's deadline is watched here too, so that it holds while the server is suspended.
"""

from __future__ import annotations

import marshal
import os
import select
import sys
import time

from . import frames
from .server_link import IN, OUT, ServerLink
from .signals import Signals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .snapshot_link import SnapshotLink

_SET_PIPE_SIZE = 1031
_BURST_READS = 8
_DRAIN_READS = 32
"""Enough to empty any pipe. The limit is for a process that could not be ended and writes on."""
_LONGEST_WAIT_SECONDS = 86400.0
"""`select` refuses a very large time-out."""


class Relay:
    def __init__(self, server: ServerLink, snapshots: SnapshotLink | None = None) -> None:
        self.requests: list[tuple[bytes, bytes]] = []
        self.stop_request: bytes | None = None
        self.is_past_deadline = False
        self.signals = Signals()
        self.on_pass: Callable[[str], None] = lambda _: None
        """Takes the name of a pass for the sandbox, before the input that follows it is fed."""
        self._deadline: float | None = None
        self._server = server
        self._snapshots = snapshots
        self._is_between_launches = False
        self._stdin: int | None = None
        self._goes_first: list[int] = []
        self._input = bytearray()
        self._input_ends = False
        self._outputs: dict[int, bytes] = {}
        self._own_outputs: tuple[int, ...] = ()
        self._enlarged: set[int] = set()

    def should_stop(self) -> bool:
        was_asked = self.stop_request or self.signals.stop_signal
        return bool(was_asked or self._server.is_lost or self.is_past_deadline)

    def detach(self) -> None:
        """Forget a CLI that is gone, and drop what the server still sends for it."""
        for fd in (self._stdin, *self._own_outputs):
            if fd is not None:
                os.close(fd)
        self._stdin = self._deadline = self.stop_request = None
        self.is_past_deadline = self._input_ends = False
        self._own_outputs = ()
        self.on_pass = lambda _: None
        self._input.clear()
        self._enlarged.clear()
        self._is_between_launches = True

    def attach(self, stdin: int, stdout: int, stderr: int, notes: int | None = None) -> None:
        """`notes` has the sandbox's lines for the server."""
        self._stdin = stdin
        self._outputs = {} if notes is None else {notes: frames.SANDBOX_NOTES}
        self._outputs[stderr] = frames.STDERR
        self._goes_first = list(self._outputs)
        self._outputs[stdout] = frames.STDOUT
        self._own_outputs = tuple(self._outputs)

    def end_input(self) -> None:
        """Close the CLI's stdin once it has taken what is queued."""
        self._input_ends = True
        self._feed()

    def poll(self, timeout: float | None = None, wakers: tuple[int, ...] = ()) -> None:
        """Wait for something to happen, and deal with it. `wakers` only end the wait."""
        server = self._server
        was_lost = server.is_lost
        waits = (timeout, server.check_heartbeat(), self._seconds_to_deadline())
        limits = [limit for limit in waits if limit is not None]
        if server.is_lost and not was_lost:
            return
        readers = [self.signals.fd] if server.is_lost else [self.signals.fd, IN]
        readers += wakers
        writers = [self._stdin] if self._input and self._stdin is not None else []
        if server.unsent:
            writers.append(OUT)
        if self.is_past_deadline or not server.unsent:
            readers.extend(self._outputs)
        snapshots = self._snapshots
        if snapshots and snapshots.is_open:
            readers.append(snapshots.reader)
        readable, writable, _ = select.select(readers, writers, (), min(limits, default=None))
        # The server may have moved the deadline, and the deadline decides what is forwarded.
        if IN in readable:
            self._read_from_server()
        if self._seconds_to_deadline() == 0:
            self._pass_deadline()
        for fd in readable:
            if fd == self.signals.fd:
                self.signals.consume()
            elif snapshots and fd == snapshots.reader:
                for payload in snapshots.receive():
                    server.send(frames.SNAPSHOT, payload)
            elif fd != IN:
                self._forward_burst(fd)
        if OUT in writable:
            server.flush()
        if self._input:
            self._feed()

    def drain(self) -> None:
        """Forward what the pipes still hold, without waiting for them to close."""
        for fd in list(self._outputs):
            for _ in range(_DRAIN_READS):
                if not self._forward(fd):
                    break
        self._outputs.clear()

    def _read_from_server(self) -> None:
        for kind, payload in self._server.receive():
            if kind in (frames.QUERY, frames.LAUNCH):
                self.requests.append((kind, payload))
                self._is_between_launches &= kind == frames.QUERY
            elif kind == frames.SNAPSHOT and self._snapshots:
                self._snapshots.send(payload)
            elif self._is_between_launches:
                continue
            elif kind == frames.INPUT:
                self._input += payload
            elif kind in (frames.STOP, frames.STOP_GENTLY):
                self.stop_request = kind
            elif kind == frames.DEADLINE:
                seconds = marshal.loads(payload)
                self._deadline = None if seconds is None else time.monotonic() + seconds
            elif kind == frames.PASS:
                self.on_pass(payload.decode("ascii"))

    def _seconds_to_deadline(self) -> float | None:
        if self._deadline is None or self.is_past_deadline:
            return None
        return min(max(self._deadline - time.monotonic(), 0.0), _LONGEST_WAIT_SECONDS)

    def _pass_deadline(self) -> None:
        """Forward what the CLI has printed so far. Whatever it prints later is read and dropped."""
        self.is_past_deadline = True
        for fd, kind in self._outputs.items():
            try:
                # One read takes all that the pipe holds now, and nothing that is written after.
                data = os.read(fd, _DRAIN_READS * frames.CHUNK)
            except BlockingIOError:
                continue
            for start in range(0, len(data), frames.CHUNK):
                self._server.send(kind, data[start : start + frames.CHUNK])

    def _forward_burst(self, fd: int) -> None:
        for _ in range(_BURST_READS):
            if self._forward(fd) < frames.CHUNK or self._server.unsent:
                return
            if fd not in self._enlarged:
                self._enlarged.add(fd)
                _enlarge(fd)

    def _forward(self, fd: int) -> int:
        if fd not in self._outputs:
            return 0
        try:
            data = os.read(fd, frames.CHUNK)
        except BlockingIOError:
            return 0
        # Stdout goes last: the others may explain a failure just before the CLI ends the turn.
        if fd not in self._goes_first:
            for other in self._goes_first:
                self._forward(other)
        if not data:
            del self._outputs[fd]
        elif not self.is_past_deadline:
            self._server.send(self._outputs[fd], data)
        return len(data)

    def _feed(self) -> None:
        if self._stdin is None:
            self._input.clear()
            return
        try:
            if self._input:
                del self._input[: os.write(self._stdin, self._input)]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._input.clear()
        if self._input_ends and not self._input:
            os.close(self._stdin)
            self._stdin = None


def _enlarge(pipe: int) -> None:
    """Enlarge a pipe, which saves most context switches when a CLI prints a great deal.

    Only busy pipes are enlarged, because all of a user's pipes share one quota.
    """
    if sys.platform == "linux":
        try:
            import fcntl

            fcntl.fcntl(pipe, _SET_PIPE_SIZE, _BURST_READS * frames.CHUNK)
        except (ImportError, OSError):
            return
