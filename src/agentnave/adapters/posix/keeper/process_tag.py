"""Tags Linux processes in a way that survives `setsid`, a double fork and an emptied environment.

If a keeper is killed, its descendants get another parent, and the server finds them by this tag.
The tag is a random value of the soft limit on file locks. Every child inherits that limit, and
Linux has not enforced it since 2.4.
"""

from __future__ import annotations

import os
import resource
import sys

_LIMIT_ON_LOCKS = 10


def new() -> int:
    return 1 << 61 | int.from_bytes(os.urandom(7), "big")


def apply(tag: int) -> None:
    """Tag this process. If that fails, the marker variable still identifies most descendants."""
    try:
        resource.setrlimit(_LIMIT_ON_LOCKS, (tag, resource.getrlimit(_LIMIT_ON_LOCKS)[1]))
    except (ValueError, OverflowError, OSError):
        return


def is_on(pid: int, tag: int) -> bool:
    try:
        return sys.platform == "linux" and resource.prlimit(pid, _LIMIT_ON_LOCKS)[0] == tag
    except OSError:
        return False
