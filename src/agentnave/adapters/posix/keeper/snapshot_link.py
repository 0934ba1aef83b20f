"""Carries the server's calls for a snapshot on a remote machine, over the run's own connection.

The watchdog answers them, and the keeper passes the frames on. The keeper could not answer itself:
it must never block, and it would take Git's processes for the run's.
"""

from __future__ import annotations

import marshal
import os

from . import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from .snapshot.service import SnapshotService

_LEAVING_SECONDS = 1.0


class SnapshotLink:
    """One end of a pair of pipes."""

    def __init__(self, reader: int, writer: int) -> None:
        self.reader = reader
        self.is_open = True
        self._writer = writer
        self._decoder = frames.Decoder()

    @staticmethod
    def pair() -> tuple[SnapshotLink, SnapshotLink]:
        there, back = os.pipe(), os.pipe()
        return SnapshotLink(back[0], there[1]), SnapshotLink(there[0], back[1])

    def send(self, payload: bytes) -> None:
        rest = memoryview(frames.encode(frames.SNAPSHOT, payload))
        try:
            while rest:
                rest = rest[os.write(self._writer, rest) :]
        except BrokenPipeError:
            self.is_open = False

    def receive(self) -> Iterator[bytes]:
        """Blocks unless `reader` is readable."""
        data = os.read(self.reader, frames.CHUNK)
        self.is_open = bool(data)
        return (payload for _, payload in self._decoder.feed(data))

    def close(self) -> None:
        os.close(self.reader)
        os.close(self._writer)


class SnapshotThread:
    """Answers calls until the keeper's end closes."""

    def __init__(self, link: SnapshotLink, environ: Mapping[str, str]) -> None:
        import threading

        self._link = link
        self._environ = environ
        self._service: SnapshotService | None = None
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Lets a call remove its private folder. A scheduler may kill whatever outlives us."""
        if self._service:
            self._service.interrupt()
            self._thread.join(_LEAVING_SECONDS)

    def _serve(self) -> None:
        while self._link.is_open:
            for payload in self._link.receive():
                number, call = marshal.loads(payload)
                self._link.send(ascii((number, *self._answer(call))).encode())

    def _answer(self, call: tuple[str, float]) -> tuple[object, str | None]:
        """The result, or else the problem."""
        from .snapshot import Unknown

        try:
            from .snapshot.service import SnapshotService

            self._service = self._service or SnapshotService(self._environ)
            return self._service.call(*call), None
        except Unknown as problem:
            return None, str(problem)
        except Exception as error:
            return None, f"AgentNave itself failed on the remote ({type(error).__name__})"
