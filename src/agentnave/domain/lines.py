"""Splits a stream into lines. Each byte is scanned once, however the stream is cut into chunks."""

from io import BytesIO

from agentnave.domain import limits


class LineTooLong(Exception):
    pass


class LineSplitter:
    def __init__(self, limit: int = limits.EVENT_LINE_BYTES) -> None:
        self._limit = limit
        self._open_line = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes, without their line feeds."""
        # `split` looks at one byte at a time, and takes three times as long on lines of 1 kB.
        ended = BytesIO(chunk).readlines()
        rest = ended.pop() if ended and not chunk.endswith(b"\n") else b""
        lines = [line[:-1] for line in ended]
        if lines and self._open_line:
            self._open_line += lines[0]
            lines[0] = bytes(self._open_line)
            self._open_line = bytearray()
        self._open_line += rest
        candidates = lines if len(chunk) > self._limit else lines[:1]
        if max(map(len, (self._open_line, *candidates))) > self._limit:
            self._open_line = bytearray()
            raise LineTooLong
        return lines

    def flush(self) -> list[bytes]:
        """The last line, if the stream ended without a line feed."""
        rest, self._open_line = self._open_line, bytearray()
        return [bytes(rest)] if rest else []
