"""Which processes are one invocation's. No other process is ever signalled.

As a child subreaper, the keeper has them all as descendants. On the portable path a process
belongs if it was seen to before, carries the marker, or is the child or in the session of one
that belongs.
"""

from __future__ import annotations

import os
import sys

from . import MARKER, process_tag
from .process_table import Entry, ProcTable, PsTable, open_table
from .signals import CONT, TERM, signal

_SET_CHILD_SUBREAPER = 36


def become_subreaper() -> bool:
    """Whether this process now adopts its orphaned descendants."""
    if sys.platform != "linux" or not os.path.exists("/proc/self/stat"):
        return False
    try:
        # Importing ctypes itself would add a quarter to the keeper's start-up.
        ffi = __import__("_ctypes")
        prctl = ffi.dlsym(ffi.dlopen(None), "prctl")
        return ffi.call_function(prctl, (_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) == 0
    except (ImportError, AttributeError, OSError):
        return False


class Tree:
    """`cli` is this process's child and leads a process group; None if it is beyond reach.

    `keeper` is the pid of the keeper, living or not. `adopting` says that this process is a
    subreaper whose only business is this invocation.
    """

    def __init__(
        self,
        invocation_id: str | None,
        cli: int | None,
        keeper: int,
        *,
        adopting: bool,
        table: ProcTable | PsTable | None = None,
    ) -> None:
        self.cli = cli
        self.adopting = adopting
        self.table = table or open_table()
        self.status: int | None = None
        """The CLI's wait status, once it has exited."""
        self.known: dict[int, str] = {}
        """The start time of each member at the last look."""
        self.tag: int | None = None
        """What a subreaper that is now dead had tagged its descendants with."""
        self.cli_pipes: list[str] = []
        """The CLI's own stdin, stdout and stderr, as the table names them."""
        self._marker = invocation_id and f"{MARKER}={invocation_id}"
        self._keeper = keeper

    def cli_is_running(self) -> bool:
        self._reap()
        return self.cli is not None and self.status is None

    def is_empty(self) -> bool:
        if self.adopting:
            return not self._reap()
        return not self.cli_is_running() and not self.members()

    def members(self, *, by_marker: bool = True) -> list[Entry]:
        """Reading every environment is the costly part, and one that can wait for the end."""
        me = os.getpid()
        entries = self.table.all()
        children: dict[int, list[Entry]] = {}
        for entry in entries:
            children.setdefault(entry.parent, []).append(entry)
        queue = list(children.get(me, ())) if self.adopting else self._recognise(entries, by_marker)
        found: dict[int, Entry] = {}
        for entry in queue:
            if entry.pid not in found and entry.pid != me:
                found[entry.pid] = entry
                queue.extend(children.get(entry.pid, ()))
        self.known = {pid: entry.born for pid, entry in found.items()}
        return list(found.values())

    def signal_group(self, number: int) -> None:
        """Reach the CLI's process group with no look at the table."""
        # Until the CLI is reaped, its pid cannot name another group.
        if self.cli is not None and self.cli > 1 and self.status is None:
            try:
                os.killpg(self.cli, number)
                if number == TERM:
                    os.killpg(self.cli, CONT)
            except (ProcessLookupError, PermissionError):
                return

    def signal(self, entry: Entry, number: int) -> bool:
        """False if that is not permitted. A pid that has changed hands is left alone."""
        handle = _pin(entry.pid)
        try:
            current = self.table.get(entry.pid)
            if current and current.born == entry.born:
                # A stopped process acts on SIGTERM only once it is continued.
                for each in (TERM, CONT) if number == TERM else (number,):
                    if sys.platform == "linux" and handle is not None:
                        signal.pidfd_send_signal(handle, each)
                    else:
                        os.kill(entry.pid, each)
        except ProcessLookupError:
            pass
        except PermissionError:
            return False
        finally:
            if handle is not None:
                os.close(handle)
        return True

    def _recognise(self, entries: list[Entry], by_marker: bool) -> list[Entry]:
        ours = {entry.pid for entry in entries if self.known.get(entry.pid) == entry.born}
        if self.cli is not None and self.status is None:
            ours.add(self.cli)
        if self.tag:
            ours |= {entry.pid for entry in entries if process_tag.is_on(entry.pid, self.tag)}
        if by_marker and self._marker:
            ours |= self.table.carrying(self._marker, {entry.pid for entry in entries} - ours)
        # A session can only be inherited, so one that a member leads holds members alone. So
        # does the keeper's, unless its pid has since gone to a stranger.
        sessions = set(ours)
        if self._keeper == os.getpid() or all(entry.pid != self._keeper for entry in entries):
            sessions.add(self._keeper)
        return [entry for entry in entries if entry.pid in ours or entry.session in sessions]

    def _reap(self) -> bool:
        """Collect the children that have exited, and say whether any is left."""
        # The server sweeps with this class too, and its children are not the invocation's.
        while self.adopting or (self.cli is not None and self.status is None):
            try:
                pid, status = os.waitpid(-1 if self.adopting else self.cli or 0, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.cli and self.status is None:
                self.status = status
        return False


def _pin(pid: int) -> int | None:
    """A descriptor that keeps naming this very process, where the system offers one."""
    try:
        return os.pidfd_open(pid) if sys.platform == "linux" else None
    except (AttributeError, OSError):
        return None
