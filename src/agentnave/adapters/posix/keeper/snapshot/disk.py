"""Reads the files of a work tree.

No link is followed, in any part of a path, and no path leads upwards. The names come from indexes
that the run may have written, and what is read here ends up in the patch.
"""

from __future__ import annotations

import os
import stat
from typing import NamedTuple

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_NO_NAMES = (b"", b".", b"..")

REGULAR, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000


class Stamp(NamedTuple):
    ctime: int
    mtime: int
    size: int
    mode: int
    """As Git would record it. For what Git cannot record, such as a pipe, the kind of file."""
    inode: int


class Disk:
    """Paths are relative to `root`. It is fastest when they come in order."""

    def __init__(self, root: bytes) -> None:
        self._root = os.open(root, _FOLDER)
        self._last: tuple[bytes, int | None] = b"", self._root

    def close(self) -> None:
        self._folder(b"")
        os.close(self._root)

    def is_folder(self, path: bytes) -> bool:
        return self._folder(path) is not None

    def stamp(self, path: bytes) -> Stamp | None:
        """None if nothing is there, or a folder."""
        parent, _, name = path.rpartition(b"/")
        if (folder := self._folder(parent)) is None or path.startswith(b"/"):
            return None
        try:
            status = os.lstat(name, dir_fd=folder)
        except OSError:
            return None
        if (mode := stat.S_IFMT(status.st_mode)) == stat.S_IFREG:
            mode = EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR
        elif mode == stat.S_IFDIR:
            return None
        # An mtime can be set to any date, even one too large for 64 bits of nanoseconds.
        mtime = status.st_mtime_ns % 2**63
        return Stamp(status.st_ctime_ns, mtime, status.st_size, mode, status.st_ino % 2**32)

    def content(self, path: bytes, stamp: Stamp) -> bytes | None:
        """A file's bytes or a link's target. None if unreadable, or no longer of that size."""
        parent, _, name = path.rpartition(b"/")
        if (folder := self._folder(parent)) is None:
            return None
        try:
            if stamp.mode == LINK:
                content = os.readlink(name, dir_fd=folder)
            elif stat.S_ISREG(stamp.mode):
                fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
                try:
                    content = os.read(fd, stamp.size + 1)
                    while len(content) < stamp.size and (more := os.read(fd, stamp.size)):
                        content += more
                finally:
                    os.close(fd)
            else:
                return None
        except OSError:
            return None
        return content if len(content) == stamp.size else None

    def _folder(self, path: bytes) -> int | None:
        last_path, last = self._last
        if path != last_path:
            self._last = path, self._open(path) if path else self._root
            if last is not None and last != self._root:
                os.close(last)
        return self._last[1]

    def _open(self, path: bytes) -> int | None:
        folder = self._root
        for name in path.split(b"/"):
            parent = folder
            try:
                if name in _NO_NAMES:
                    return None
                folder = os.open(name, _FOLDER, dir_fd=parent)
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                return None
            except OSError:
                # Systems differ in their error for a link. Any other must not look like a deletion.
                if stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
                    raise
                return None
            finally:
                if parent != self._root:
                    os.close(parent)
        return folder


def read_whole(path: bytes) -> bytes:
    """One of Git's own files. Empty if it is missing, unreadable or not a regular file."""
    try:
        # Opening a FIFO would block, and opening a device may act on it.
        if not stat.S_ISREG(os.stat(path).st_mode):
            return b""
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            return file.read()
    except (OSError, ValueError):
        return b""
