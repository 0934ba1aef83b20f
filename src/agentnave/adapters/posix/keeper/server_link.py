"""The keeper's end of its connection to the server, which is its stdin and stdout."""

from __future__ import annotations

import os
import time

from . import frames

IN, OUT = 0, 1


class ServerLink:
    """Sends and receives frames, and never blocks.

    On a remote machine it also sends a heartbeat every `heartbeat` seconds, and counts the server
    as lost after `silence` seconds without a byte from it.
    """

    def __init__(self, heartbeat: float | None = None, silence: float | None = None) -> None:
        self.is_lost = False
        self.unsent = bytearray()
        """Bytes that wait because the server is not reading fast enough."""
        self._decoder = frames.Decoder()
        self._heartbeat = heartbeat
        self._silence = silence
        self._heard_at = self._sent_heartbeat_at = time.monotonic()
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
            self._mark_lost()
        self._heard_at = time.monotonic()
        return self._decoder.feed(data)

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        self._write(frames.encode(kind, payload))

    def send_value(self, kind: bytes, value: object) -> None:
        self.send(kind, ascii(value).encode())

    def flush(self) -> None:
        taken = self._try_write(self.unsent)
        del self.unsent[:taken]

    def check_heartbeat(self) -> float | None:
        """Send a heartbeat if one is due, and notice silence. Return how soon to call again."""
        if self._heartbeat is None or self._silence is None or self.is_lost:
            return None
        now = time.monotonic()
        if now - self._heard_at >= self._silence:
            self._mark_lost()
            return 0.0
        if now - self._sent_heartbeat_at >= self._heartbeat:
            self._sent_heartbeat_at = now
            if not self.unsent:
                self.send(frames.HEARTBEAT)
        return min(self._sent_heartbeat_at + self._heartbeat, self._heard_at + self._silence) - now

    def _write(self, data: bytes) -> None:
        taken = 0 if self.unsent or self.is_lost else self._try_write(data)
        if not self.is_lost:
            self.unsent += data[taken:]

    def _try_write(self, data: bytes | bytearray) -> int:
        try:
            return os.write(OUT, data)
        except BlockingIOError:
            return 0
        except OSError:
            self._mark_lost()
            return 0

    def _mark_lost(self) -> None:
        self.is_lost = True
        self.unsent = bytearray()
