"""Bytes in a file that has no name: nothing else can open it, and it cannot be left behind."""

from __future__ import annotations

import os
import tempfile
import weakref


class Spool:
    """The file is made on first use, and goes with this object.

    There is no `close`, because a thread that was given up on may still be using the descriptor.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._fd: int | None = None

    @property
    def fd(self) -> int:
        if self._fd is None:
            with tempfile.TemporaryFile(buffering=0, prefix="agentnave-", dir=self._folder) as file:
                self._fd = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._fd).atexit = False
        return self._fd

    def end(self) -> int:
        """Moves to the end, where a command that is given `fd` will then write, and returns it."""
        return os.lseek(self.fd, 0, os.SEEK_END)

    def rewound(self) -> int:
        """The descriptor, for a command that is to read it all."""
        os.lseek(self.fd, 0, os.SEEK_SET)
        return self.fd

    def add(self, data: bytes) -> int:
        """Returns where the data starts."""
        start, rest = self.end(), memoryview(data)
        while rest:
            rest = rest[os.write(self.fd, rest) :]
        return start

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self.fd, size, start)
