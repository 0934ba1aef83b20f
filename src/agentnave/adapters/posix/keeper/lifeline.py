"""The keeper's end of its connection to the server: stdin and stdout. Nothing here blocks."""

from __future__ import annotations

import os
import time

from . import frames

IN, OUT = 0, 1


class Lifeline:
    """With `heartbeat` and `silence`, in seconds, a server that goes quiet counts as gone."""

    def __init__(self, heartbeat: float | None = None, silence: float | None = None) -> None:
        self.is_cut = False
        self.backlog = bytearray()
        """Sent, but not yet taken by the server."""
        self._decoder = frames.Decoder()
        self._heartbeat = heartbeat
        self._silence = silence
        self._heard_at = self._beat_at = time.monotonic()
        os.set_blocking(IN, False)
        os.set_blocking(OUT, False)
        self._write(frames.HELLO)

    def receive(self) -> list[tuple[bytes, bytes]]:
        try:
            data = os.read(IN, frames.CHUNK)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        if not data:
            self._cut()
        self._heard_at = time.monotonic()
        return self._decoder.feed(data)

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        self._write(frames.encode(kind, payload))

    def send_value(self, kind: bytes, value: object) -> None:
        self.send(kind, ascii(value).encode())

    def flush(self) -> None:
        taken = self._offer(self.backlog)
        del self.backlog[:taken]

    def keep_time(self) -> float | None:
        """Beat if it is time to, notice a silence, and say how soon to call again."""
        if self._heartbeat is None or self._silence is None or self.is_cut:
            return None
        now = time.monotonic()
        if now - self._heard_at >= self._silence:
            self._cut()
            return 0.0
        if now - self._beat_at >= self._heartbeat:
            self._beat_at = now
            if not self.backlog:
                self.send(frames.HEARTBEAT)
        return min(self._beat_at + self._heartbeat, self._heard_at + self._silence) - now

    def _write(self, data: bytes) -> None:
        taken = 0 if self.backlog or self.is_cut else self._offer(data)
        if not self.is_cut:
            self.backlog += data[taken:]

    def _offer(self, data: bytes | bytearray) -> int:
        try:
            return os.write(OUT, data)
        except BlockingIOError:
            return 0
        except OSError:
            self._cut()
            return 0

    def _cut(self) -> None:
        self.is_cut = True
        self.backlog = bytearray()
