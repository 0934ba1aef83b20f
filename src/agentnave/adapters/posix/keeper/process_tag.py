"""A mark on Linux processes that outlasts `setsid`, a double fork and an emptied environment.

A killed subreaper lets go of its orphans, and by this mark the server still knows them. It is a
random value for the soft limit on file locks, which every child inherits and which Linux has not
enforced since 2.4.
"""

from __future__ import annotations

import os
import resource
import sys

_LIMIT_ON_LOCKS = 10


def new() -> int:
    return 1 << 61 | int.from_bytes(os.urandom(7), "big")


def apply(tag: int) -> None:
    """Best effort: the marker variable remains."""
    try:
        resource.setrlimit(_LIMIT_ON_LOCKS, (tag, resource.getrlimit(_LIMIT_ON_LOCKS)[1]))
    except (ValueError, OverflowError, OSError):
        return


def is_on(pid: int, tag: int) -> bool:
    try:
        return sys.platform == "linux" and resource.prlimit(pid, _LIMIT_ON_LOCKS)[0] == tag
    except OSError:
        return False
