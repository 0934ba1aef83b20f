"""Reads what `git ls-files -z -v --stage` prints, with or without `--others` and `--debug`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from .disk import Stamp

STAGE = ("-z", "-v", "--stage")
_SUBMODULE = b"160000"

# Git does not promise the layout of --debug. If it changes, files are copied instead.
_ENTRY = re.compile(
    rb"(?:\? |[A-Za-z] (\d+) ([0-9a-f]+) \d\t)([^\0]+)\0(?:  ctime: (\d+):(\d+)\n"
    rb"  mtime: (\d+):(\d+)\n.*ino: (\d+)\n.*\n  size: (\d+)\t.*\n)?(?:  .*\n)*"
)
_PATH = re.compile(rb"(?:\? |[A-Za-z] (160000)?[^\t]*\t)([^\0]+)\0")
_UNUSUAL_LINE = re.compile(rb"\0(?!H 1[02])([^\0]+)")


class Indexed(NamedTuple):
    """A file's stamp when it was last added, and the id of what Git stored for it."""

    stamp: Stamp
    blob: bytes


def entries(listing: bytes) -> Iterator[tuple[bytes, Indexed | None]]:
    """The path of what may be a repository of its own ends in a slash."""
    for match in _ENTRY.finditer(listing):
        mode, blob, path, ctime, ctime_ns, mtime, mtime_ns, inode, size = match.groups()
        if mode == _SUBMODULE:
            yield path + b"/", None
        elif size:
            times = int(ctime) * 10**9 + int(ctime_ns), int(mtime) * 10**9 + int(mtime_ns)
            yield path, Indexed(Stamp(*times, int(size), int(mode, 8), int(inode)), blob)
        else:
            yield path, None


def unusual_lines(listing: bytes) -> list[bytes]:
    """Those of untracked and unmerged files, of submodules, and of files that Git does not check.

    This and `new_lines` take no step in Python for the other lines, which may be very many.
    """
    return _UNUSUAL_LINE.findall(b"\0" + listing)


def new_lines(listing: bytes, earlier: bytes) -> set[bytes]:
    # Untracked files come first, and the rest is the same unless the index was changed.
    if listing[_first_tracked(listing) :] == earlier[_first_tracked(earlier) :]:
        return set(listing[: _first_tracked(listing)].split(b"\0"))
    return set(listing.split(b"\0")).difference(earlier.split(b"\0"))


def paths(listing: bytes) -> list[bytes]:
    """As `entries` gives them, but from a listing without `--debug`."""
    return [path + b"/" if submodule else path for submodule, path in _PATH.findall(listing)]


def paths_in(lines: list[bytes] | set[bytes]) -> list[bytes]:
    return paths(b"\0".join(lines) + b"\0")


def _first_tracked(listing: bytes) -> int:
    start = 0
    while listing.startswith(b"? ", start):
        start = listing.index(b"\0", start) + 1
    return start
