"""The keeper's event loop: it moves bytes between the lifeline and the CLI's pipes.

The lifeline is always read, so no unread prompt and no unread output can delay a stop. The CLI's
output is read only while the server keeps up, which holds the CLI back and memory flat.
"""

from __future__ import annotations

import os
import select
import sys

from . import frames
from .lifeline import IN, OUT, Lifeline
from .signals import Signals

_SET_PIPE_SIZE = 1031
_BURST_READS = 8
_DRAIN_READS = 32
"""More than a pipe can hold; a survivor that keeps writing is not waited for."""


class Relay:
    def __init__(self, lifeline: Lifeline) -> None:
        self.requests: list[tuple[bytes, bytes]] = []
        self.stop_order: bytes | None = None
        self.signals = Signals()
        self._lifeline = lifeline
        self._stdin: int | None = None
        self._stderr = -1
        self._input = bytearray()
        self._input_ends = False
        self._outputs: dict[int, bytes] = {}
        self._widened: set[int] = set()

    def should_stop(self) -> bool:
        return bool(self.stop_order or self.signals.ending or self._lifeline.is_cut)

    def attach(self, stdin: int, stdout: int, stderr: int) -> None:
        self._stdin = stdin
        self._stderr = stderr
        self._outputs = {stderr: frames.STDERR, stdout: frames.STDOUT}

    def end_input(self) -> None:
        """Close the CLI's stdin once it has taken what is queued."""
        self._input_ends = True
        self._feed()

    def turn(self, timeout: float | None = None) -> None:
        """Wait for something to happen, and deal with it."""
        lifeline = self._lifeline
        was_cut = lifeline.is_cut
        limits = [limit for limit in (timeout, lifeline.keep_time()) if limit is not None]
        if lifeline.is_cut and not was_cut:
            return
        readers = [self.signals.fd] if lifeline.is_cut else [self.signals.fd, IN]
        writers = [self._stdin] if self._input and self._stdin is not None else []
        if lifeline.backlog:
            writers.append(OUT)
        else:
            readers.extend(self._outputs)
        readable, writable, _ = select.select(readers, writers, (), min(limits, default=None))
        for fd in readable:
            if fd == IN:
                self._take_orders()
            elif fd == self.signals.fd:
                self.signals.consume()
            else:
                self._forward_burst(fd)
        if OUT in writable:
            lifeline.flush()
        if self._input:
            self._feed()

    def drain(self) -> None:
        """Forward what the pipes still hold, without waiting for their end."""
        for fd in list(self._outputs):
            for _ in range(_DRAIN_READS):
                if not self._forward(fd):
                    break
        self._outputs.clear()

    def _take_orders(self) -> None:
        for kind, payload in self._lifeline.receive():
            if kind == frames.INPUT:
                self._input += payload
            elif kind in (frames.STOP, frames.STOP_GENTLY):
                self.stop_order = kind
            elif kind != frames.HEARTBEAT:
                self.requests.append((kind, payload))

    def _forward_burst(self, fd: int) -> None:
        for _ in range(_BURST_READS):
            if self._forward(fd) < frames.CHUNK or self._lifeline.backlog:
                return
            if fd not in self._widened:
                self._widened.add(fd)
                _widen(fd)

    def _forward(self, fd: int) -> int:
        if fd not in self._outputs:
            return 0
        try:
            data = os.read(fd, frames.CHUNK)
        except BlockingIOError:
            return 0
        # A CLI may say on stderr what went wrong just before it ends a turn on stdout.
        if fd != self._stderr:
            self._forward(self._stderr)
        if data:
            self._lifeline.send(self._outputs[fd], data)
        else:
            del self._outputs[fd]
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


def _widen(pipe: int) -> None:
    """Spare a flood most of its context switches. Only then: a user's pipes share one quota."""
    if sys.platform == "linux":
        try:
            import fcntl

            fcntl.fcntl(pipe, _SET_PIPE_SIZE, _BURST_READS * frames.CHUNK)
        except (ImportError, OSError):
            return
