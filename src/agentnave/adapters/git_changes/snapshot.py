"""What the files of a work tree held at one moment, learnt while reading as few as possible."""

import hashlib
import os
import stat
import time
from typing import NamedTuple

from agentnave.adapters.git_changes.listing import Indexed, Listing, Stamp, seconds_left
from agentnave.domain.limits import MIB

# Past these sizes a file is judged by its stamp alone, so touching it counts as a change.
_FILE_BYTES = 8 * MIB
_TOTAL_BYTES = 64 * MIB
# File times are coarse: a file written this recently can change again and keep its stamp.
_FRESH_NS = 2 * 10**9
_SHA256_DIGITS = 64


class _File(NamedTuple):
    stamp: Stamp
    kind: int
    blob: bytes | None = None
    fresh: bool = False


class Snapshot:
    def __init__(self, root: bytes, listing: Listing, deadline: float) -> None:
        self._prefix = os.path.join(root, b"")
        self._files: dict[bytes, _File] = {}
        fresh_since = time.time_ns() - _FRESH_NS
        budget = _TOTAL_BYTES
        for path, indexed in listing.items():
            seconds_left(deadline)
            if (file := self._look(path)) is None:
                continue
            stamp = file.stamp
            fresh = stamp.ctime_ns >= fresh_since
            blob = None
            if indexed and indexed.stamp == stamp and not fresh:
                blob = indexed.blob
            elif stamp.size <= min(budget, _FILE_BYTES):
                budget -= stamp.size
                blob = self._hash(path, file, like=indexed.blob if indexed else b"")
            self._files[path] = _File(stamp, file.kind, blob, fresh)

    def changed(self, listing: Listing, deadline: float) -> list[bytes]:
        """The paths that differ now. Old paths are looked at too, in case they became ignored."""
        paths: list[bytes] = []
        for path in self._files.keys() | listing.keys():
            seconds_left(deadline)
            if self._differs(path, listing.get(path)):
                paths.append(path)
        return paths

    def _differs(self, path: bytes, indexed: Indexed | None) -> bool:
        before, now = self._files.get(path), self._look(path)
        if before is None or now is None:
            return before is not now
        if before.kind != now.kind or before.stamp.size != now.stamp.size:
            return True
        if before.blob is None or now.stamp.size > _FILE_BYTES:
            return before.stamp != now.stamp
        if not before.fresh and (before.stamp == now.stamp or indexed == (now.stamp, before.blob)):
            return False
        return self._hash(path, now, like=before.blob) != before.blob

    def _look(self, path: bytes) -> _File | None:
        try:
            status = os.lstat(self._prefix + path)
        except OSError:
            return None
        if stat.S_ISDIR(status.st_mode):
            return None
        kind = stat.S_IFMT(status.st_mode) | status.st_mode & stat.S_IXUSR
        return _File(Stamp(status.st_ctime_ns, status.st_mtime_ns, status.st_size), kind)

    def _hash(self, path: bytes, file: _File, like: bytes) -> bytes | None:
        """The id that Git gives these bytes, in the same hash function as `like`."""
        try:
            if stat.S_ISLNK(file.kind):
                content = os.readlink(self._prefix + path)
            elif stat.S_ISREG(file.kind):
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(self._prefix + path, flags), "rb") as stream:
                    content = stream.read(file.stamp.size + 1) or b""
            else:
                return None
        except OSError:
            return None
        name = "sha256" if len(like) == _SHA256_DIGITS else "sha1"
        digest = hashlib.new(name, b"blob %d\0" % len(content), usedforsecurity=False)
        digest.update(content)
        return digest.hexdigest().encode()
