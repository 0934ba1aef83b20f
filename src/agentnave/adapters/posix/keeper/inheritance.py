"""What a CLI inherits from its keeper on Linux, and that another process can change from outside.

`renice`, `prlimit`, `taskset` and the like can be aimed at a keeper. One that a run has changed
in such a way must not start the next run's CLI.
"""

from __future__ import annotations

import os
import sys

_FILES = ("limits", "oom_score_adj", "cgroup", "coredump_filter")


def current() -> list[object]:
    """A value that is good only for comparing with another."""
    found: list[object] = [os.getpriority(os.PRIO_PROCESS, 0), *map(_read, _FILES)]
    if sys.platform == "linux":
        found += os.sched_getaffinity(0), os.sched_getscheduler(0), os.sched_getparam(0)
    return found


def _read(name: str) -> bytes | int | None:
    try:
        with open(f"/proc/self/{name}", "rb", buffering=0) as file:
            return file.read(8192)
    except OSError as error:  # Not every kernel has all of these.
        return error.errno
