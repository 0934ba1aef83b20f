"""Finds and signals the processes of one run. No other process is ever signalled.

On Linux the keeper is a child subreaper, so the run's processes are exactly its descendants. On the
portable path, a process belongs to the run if it was seen to belong earlier, if it has the marker
variable, or if it is a child or in the session of a process that belongs.
"""

from __future__ import annotations

import os
import sys

from . import MARKER, process_tag
from .process_table import ProcessInfo, ProcTable, PsTable, open_table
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


class ProcessTree:
    """The processes of one run, which are called its members.

    `cli` is the CLI's pid. It must be a child of this process and lead a process group; otherwise
    pass None. `keeper` is the keeper's pid, even if the keeper is dead. `is_subreaper` means that
    this process is a subreaper and that all its descendants belong to this run.
    """

    def __init__(
        self,
        invocation_id: str | None,
        cli: int | None,
        keeper: int,
        *,
        is_subreaper: bool,
        table: ProcTable | PsTable | None = None,
    ) -> None:
        self.cli = cli
        self.is_subreaper = is_subreaper
        self.table = table or open_table()
        self.status: int | None = None
        """The CLI's wait status, once it has exited."""
        self.known: dict[int, str] = {}
        """The pid and start time of each member that `members` last found."""
        self.tag: int | None = None
        """The `process_tag` of the run. It is set only to clean up after a killed keeper."""
        self.cli_pipes: list[str] = []
        """The CLI's own stdin, stdout and stderr, as the table names them."""
        self._marker = invocation_id and f"{MARKER}={invocation_id}"
        self._keeper = keeper

    def cli_is_running(self) -> bool:
        self._reap()
        return self.cli is not None and self.status is None

    def is_empty(self) -> bool:
        if self.is_subreaper:
            return not self._reap()
        return not self.cli_is_running() and not self.members()

    def members(self, *, by_marker: bool = True) -> list[ProcessInfo]:
        """The run's living processes.

        `by_marker` also reads every process's environment. That is slow, and can wait until the run
        ends.
        """
        me = os.getpid()
        entries = self.table.all()
        children: dict[int, list[ProcessInfo]] = {}
        for entry in entries:
            children.setdefault(entry.parent, []).append(entry)
        queue = (
            list(children.get(me, ())) if self.is_subreaper else self._recognise(entries, by_marker)
        )
        found: dict[int, ProcessInfo] = {}
        for entry in queue:
            if entry.pid not in found and entry.pid != me:
                found[entry.pid] = entry
                queue.extend(children.get(entry.pid, ()))
        self.known = {pid: entry.start_time for pid, entry in found.items()}
        return list(found.values())

    def signal_group(self, number: int) -> None:
        """Signal the CLI's process group. This does not need to read the process table."""
        # Until the CLI is reaped, its pid cannot name another group.
        if self.cli is not None and self.cli > 1 and self.status is None:
            try:
                os.killpg(self.cli, number)
                if number == TERM:
                    os.killpg(self.cli, CONT)
            except (ProcessLookupError, PermissionError):
                return

    def signal(self, entry: ProcessInfo, number: int) -> bool:
        """Signal one process, unless its pid was reused. Return False if that is not permitted."""
        handle = _open_pidfd(entry.pid)
        try:
            current = self.table.get(entry.pid)
            if current and current.start_time == entry.start_time:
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

    def _recognise(self, entries: list[ProcessInfo], by_marker: bool) -> list[ProcessInfo]:
        ours = {entry.pid for entry in entries if self.known.get(entry.pid) == entry.start_time}
        if self.cli is not None and self.status is None:
            ours.add(self.cli)
        if self.tag:
            ours |= {entry.pid for entry in entries if process_tag.is_on(entry.pid, self.tag)}
        if by_marker and self._marker:
            ours |= self.table.carrying(self._marker, {entry.pid for entry in entries} - ours)
        # A process cannot join a session, so a session that a member leads holds only members.
        # The same is true of the keeper's session, unless another process has reused its pid.
        sessions = set(ours)
        if self._keeper == os.getpid() or all(entry.pid != self._keeper for entry in entries):
            sessions.add(self._keeper)
        return [entry for entry in entries if entry.pid in ours or entry.session in sessions]

    def _reap(self) -> bool:
        """Collect the children that have exited, and say whether any is left."""
        # The server uses this class too. It must not reap its own children, which are not members.
        while self.is_subreaper or (self.cli is not None and self.status is None):
            try:
                pid, status = os.waitpid(-1 if self.is_subreaper else self.cli or 0, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.cli and self.status is None:
                self.status = status
        return False


def _open_pidfd(pid: int) -> int | None:
    """A descriptor that refers to this process even if its pid is reused. None if unsupported."""
    try:
        return os.pidfd_open(pid) if sys.platform == "linux" else None
    except (AttributeError, OSError):
        return None
