"""Records a work tree's files at one moment, and reads as few of them as possible.

A file's stamp is its ctime, mtime, size and kind. Its blob is the id that Git gives its content.
"""

import hashlib
import os
import stat
import struct
import time
from collections.abc import Callable, Iterable

from agentnave.adapters.workspace.changes.listing import Listing, seconds_left
from agentnave.domain.limits import MIB

# Past these sizes a file is judged by its stamp alone, so touching it counts as a change.
_FILE_BYTES = 8 * MIB
_TOTAL_BYTES = 64 * MIB
# File times are coarse: a file written this recently can change again and keep its stamp.
_FRESH_NS = 2 * 10**9
_SHA256_DIGITS = 64


# A file is kept as one string: its stamp (ctime, mtime, size, kind), whether it was fresh, and its
# blob. As tuples, a large tree would take three times the memory for as long as a run lasts.
_STAMP = struct.Struct("qqqI")
_FRESH, _SETTLED = b"!", b"="

Stamp = tuple[int, int, int, int]


class TreeState:
    def __init__(self, root: bytes, listing: Listing, deadline: float) -> None:
        self._prefix = os.path.join(root, b"")
        self._files: dict[bytes, bytes] = {}
        fresh_since = time.time_ns() - _FRESH_NS
        budget = _TOTAL_BYTES
        for path, indexed in listing.items():
            seconds_left(deadline)
            if (stamp := self._look(path)) is None:
                continue
            fresh, blob = stamp[0] >= fresh_since, b""
            if indexed and indexed[:3] == stamp[:3] and not fresh:
                blob = indexed[3]
            elif stamp[2] <= min(budget, _FILE_BYTES):
                budget -= stamp[2]
                blob = self._hash(path, stamp, like=indexed[3] if indexed else b"")
            self._files[path] = _STAMP.pack(*stamp) + (_FRESH if fresh else _SETTLED) + blob

    def changed(
        self, names: Iterable[bytes], index: Callable[[], Listing], deadline: float
    ) -> list[bytes]:
        """The paths that differ now. Old paths are checked even if Git has begun to ignore them."""
        paths = [path for path in names if path not in self._files and self._look(path)]
        for path, before in self._files.items():
            seconds_left(deadline)
            now = self._look(path)
            if now and before.startswith(_STAMP.pack(*now) + _SETTLED):
                continue
            if now is None or self._differs(path, before, now, index):
                paths.append(path)
        return paths

    def _differs(self, path: bytes, kept: bytes, now: Stamp, index: Callable[[], Listing]) -> bool:
        before, blob = _STAMP.unpack_from(kept), kept[_STAMP.size + 1 :]
        if before[2:] != now[2:]:
            return True
        if not blob or now[2] > _FILE_BYTES:
            return before != now
        if self._hash(path, now, like=blob) == blob:
            return False
        # A blob from the index went through Git's filters, so only the index can match it again.
        return kept[_STAMP.size : -len(blob)] == _FRESH or index().get(path) != (*now[:3], blob)

    def _look(self, path: bytes) -> Stamp | None:
        try:
            status = os.lstat(self._prefix + path)
        except OSError:
            return None
        if stat.S_ISDIR(mode := status.st_mode):
            return None
        kind = stat.S_IFMT(mode) | mode & stat.S_IXUSR
        # An mtime can be set to any date, even one too large for 64 bits of nanoseconds.
        return status.st_ctime_ns, status.st_mtime_ns % 2**63, status.st_size, kind

    def _hash(self, path: bytes, stamp: Stamp, like: bytes) -> bytes:
        """The id that Git gives these bytes, in the same hash function as `like`, if any."""
        _, _, size, kind = stamp
        try:
            if stat.S_ISLNK(kind):
                content = os.readlink(self._prefix + path)
            elif stat.S_ISREG(kind):
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(self._prefix + path, flags), "rb") as stream:
                    content = stream.read(size + 1) or b""
            else:
                return b""
        except OSError:
            return b""
        name = "sha256" if len(like) == _SHA256_DIGITS else "sha1"
        digest = hashlib.new(name, b"blob %d\0" % len(content), usedforsecurity=False)
        digest.update(content)
        return digest.hexdigest().encode()
