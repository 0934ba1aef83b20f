"""A copy of a large repository's index, by which Git checks its files faster than Python can."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Collection, Sequence

from .disk import read_whole
from .git import Command
from .listing import STAGE, Indexed, entries
from .look import Look
from .repository import Repository
from .spool import Spool

_PURPOSE = "compare the work tree"
_MOST_NAMED = 50
"""Git matches each named path with every entry, so past this it is faster to list them all."""


class IndexCopy:
    def __init__(self, repository: Repository, spool: Spool) -> None:
        self.prefix = repository.prefix
        self._root = repository.root
        self._hash_name = repository.hash_name
        self._spool = spool
        # Git reads every file that is as new as the index, so an earlier time is the safe one.
        self._written_at = os.stat(repository.index).st_mtime_ns
        content = read_whole(repository.index)
        self.can_miss_an_edit = _has_backdated_entry(content, self._written_at)
        self._content = spool.add(content), len(content)
        self._listing = 0, 0

    def keep_listing(self, listing: bytes) -> None:
        self._listing = self._spool.add(listing), len(listing)

    def listing(self) -> bytes:
        return self._spool.read(*self._listing)

    def open(self, look: Look) -> OpenIndex:
        path = os.path.join(look.folder(), "index")
        with open(path, "xb") as file:
            file.write(self._spool.read(*self._content))
        os.utime(path, ns=(self._written_at, self._written_at))
        # If the work tree is gone, an empty folder stands in, in which each file is missing too.
        root = self._root if look.disk.is_folder(self.prefix[:-1]) else look.folder()
        return OpenIndex(
            lambda arguments: look.start_private(
                self._hash_name, ("-C", root, "--work-tree=.", *arguments), {"GIT_INDEX_FILE": path}
            )
        )


class OpenIndex:
    """Starts to check the files at once."""

    def __init__(self, start: Callable[[Sequence[str | bytes]], Command]) -> None:
        self._start = start
        # Git would run `status` in each submodule, with that repository's filters.
        self._check = start(("diff-files", "-z", "--name-only", "--ignore-submodules=all"))

    def touched(self) -> list[bytes]:
        """The files that may differ from their entries."""
        return self._check.output(_PURPOSE).split(b"\0")[:-1]

    def entries(self, paths: Collection[bytes]) -> dict[bytes, Indexed | None]:
        if not paths:
            return {}
        # Git refuses a path that leads out of the work tree.
        can_name = len(paths) <= _MOST_NAMED and not any(b"/../" in b"/%s/" % p for p in paths)
        named = [b"./" + path for path in paths] if can_name else []
        command = self._start(("--literal-pathspecs", "ls-files", *STAGE, "--debug", "--", *named))
        return {path: entry for path, entry in entries(command.output(_PURPOSE)) if path in paths}


def _has_backdated_entry(index: bytes, written_at: int) -> bool:
    """Whether an entry has a ctime of just now, and another mtime.

    Git compares whole seconds, and distrusts an entry only for its mtime. So it would miss an edit
    to such a file that came in the same second, and kept the size and the mtime.
    """
    for second in range(int(time.time()) - 1, min(written_at // 10**9, int(time.time())) + 1):
        field = re.escape(second.to_bytes(4, "big"))
        # The mtime comes 8 bytes after the ctime, so this finds the second in just one of the two.
        if re.search(b"(?s)%s(?<!%s.{8})(?!.{4}%s)" % (field, field, field), index):
            return True
    return False
