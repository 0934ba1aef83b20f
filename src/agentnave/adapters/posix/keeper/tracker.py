"""Decides when a keeper that is no subreaper looks at the process table.

A process whose parent has exited can be traced only if that parent was seen. A shell that runs
`server &` lives for a few milliseconds, so a timer alone would miss it. Where there is kqueue, the
kernel reports each fork of a member, though not the child's pid, and the keeper looks at once.
"""

from __future__ import annotations

import select
import time

from .process_table import ProcessInfo
from .tree import ProcessTree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_kqueue: Any = select
"""On Linux the module has none of kqueue's names."""

_SHORTEST_GAP_SECONDS = 0.25
_LONGEST_GAP_SECONDS = 2.0
_TIMER_SHARE = 0.02
"""The share of its time that the keeper may spend on looks while nothing forks."""
_FORK_SHARE = 0.2
"""The same while members fork, on a machine that has no quick look."""
_MOST_ROUNDS = 8
"""Members that fork without pause must not keep the keeper from its other work."""


class Tracker:
    """Wait on `readers` for at most `seconds_to_look`, and then call `look_if_due`."""

    def __init__(self, tree: ProcessTree) -> None:
        self._tree = tree
        self._forks = _ForkWatch() if hasattr(select, "kqueue") else None
        self.readers = (self._forks.fd,) if self._forks else ()
        self._ready_at = time.monotonic()
        self._look_at = self._ready_at + (0 if self._forks else _SHORTEST_GAP_SECONDS)

    def seconds_to_look(self) -> float:
        return max(self._look_at - time.monotonic(), 0.0)

    def look_if_due(self) -> None:
        if self._forks and self._forks.has_news():
            self._follow_forks()
        if not self.seconds_to_look():
            self.look()

    def look(self) -> None:
        began = time.monotonic()
        self._tree.members(by_marker=False)
        now = time.monotonic()
        gap = max(_SHORTEST_GAP_SECONDS, min((now - began) / _TIMER_SHARE, _LONGEST_GAP_SECONDS))
        self._look_at, self._ready_at = now + gap, began + (now - began) / _FORK_SHARE
        if self._watch_members():
            self._follow_forks()

    def _follow_forks(self) -> None:
        for _ in range(_MOST_ROUNDS):
            if not self._tree.note_newcomers():
                break
            # A new member may have forked before it was watched, so that needs another look.
            if not self._watch_members():
                return
        self._look_at = min(self._look_at, self._ready_at)

    def _watch_members(self) -> bool:
        return bool(self._forks and self._forks.watch(self._tree.last_seen))

    def close(self) -> None:
        if self._forks:
            self._forks.close()


class _ForkWatch:
    """`fd` turns readable when a watched process has forked."""

    def __init__(self) -> None:
        self._queue = _kqueue.kqueue()
        self.fd: int = self._queue.fileno()
        self.close = self._queue.close
        self._watched: set[tuple[int, str]] = set()

    def watch(self, members: list[ProcessInfo]) -> bool:
        """Return whether any of them is new. The kernel forgets a process when it exits."""
        earlier, self._watched = self._watched, {(e.pid, e.start_time) for e in members}
        new = self._watched - earlier
        for pid, _ in new:
            flags = _kqueue.KQ_EV_ADD | _kqueue.KQ_EV_CLEAR
            event = _kqueue.kevent(pid, _kqueue.KQ_FILTER_PROC, flags, _kqueue.KQ_NOTE_FORK)
            try:
                self._queue.control([event], 0, 0)
            except OSError:
                continue  # It has exited, or is another user's. The timer still applies.
        return bool(new)

    def has_news(self) -> bool:
        return bool(self._queue.control(None, 256, 0))
