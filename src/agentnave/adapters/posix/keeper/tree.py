"""Finds and signals the processes of one run. No other process is ever signalled.

On Linux the keeper is a child subreaper, so the run's processes are exactly its descendants. On the
portable path, a process belongs to the run if

- it was seen to belong earlier, or has the marker variable;
- it is a member's child, which macOS can tell even after the member has exited; or
- it is in a session that a member started. No process can join a session, and the kernel gives no
  process the id of a session that is still in use. A process group lies inside one session.
"""

from __future__ import annotations

import os
import sys
import time

from . import MARKER, process_tag
from .process_table import ProcessInfo, ProcessTable, TableError, open_table
from .signals import CONT, TERM, signal

_SET_CHILD_SUBREAPER = 36
_TRUSTED_SECONDS = 30.0
"""For this long after it was last seen in use, an id cannot have come round to a stranger."""
_RETRY_SECONDS = 1.0
_LAUNCH_SECONDS = 1.0
"""The CLI has run for less than this when its tree is made."""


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
        table: ProcessTable | None = None,
    ) -> None:
        self.cli = cli
        self.is_subreaper = is_subreaper
        self.table = table or open_table()
        self.status: int | None = None
        """The CLI's wait status, once it has exited."""
        self.known: dict[int, str] = {}
        """The pid and start time of each member, and of past members that may lead to others."""
        self.last_seen: list[ProcessInfo] = []
        """The members at the latest look."""
        self.looked_at = time.monotonic()
        """When `known` and `last_seen` were last found to be right."""
        self.problem: str | None = None
        """Why the latest look failed, if it did."""
        self.tag: int | None = None
        """The `process_tag` of the run. It is set only to clean up after a killed keeper."""
        self.cli_pipes: list[str] = []
        """The CLI's own stdin, stdout and stderr, as the table names them."""
        self._marker = invocation_id and f"{MARKER}={invocation_id}"
        self._keeper = keeper
        self._began = time.time() if cli else None
        self._reaped_at = time.monotonic()
        self._retry_at = 0.0
        self._orphans: list[ProcessInfo] = []
        self._foreign_sessions: set[int] = set()
        self._first_pids: set[int] = set()

    def cli_is_running(self) -> bool:
        self._reap()
        return self.cli is not None and self.status is None

    def is_empty(self) -> bool:
        if self.is_subreaper:
            return not self._reap()
        if self.cli_is_running() or any(map(self.table.still_runs, self.last_seen)):
            return False
        return not self.members() and not (self.problem and self.signal_group(0))

    def members(self, *, by_marker: bool = True) -> list[ProcessInfo]:
        """The run's living processes. If the table cannot be read, those that were seen earlier.

        `by_marker` also reads every process's environment. That is slow, and can wait until the run
        ends.
        """
        if time.monotonic() >= self._retry_at:
            try:
                if self.is_subreaper:
                    self.last_seen = _descendants(self.table.all(), os.getpid())
                else:
                    self._look(by_marker)
                self.problem = None
                return self.last_seen
            except TableError as error:
                self.problem, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
        if self._is_stale() and not self.table.checks_start_time:
            self.last_seen = [entry for entry in self.last_seen if entry.session == self._keeper]
        return list(filter(self.table.still_runs, self.last_seen))

    def note_newcomers(self) -> bool:
        """Add the members that are new since the last look. False if there is no quick way to."""
        try:
            entries = None if self._is_stale() else self.table.quickly()
        except TableError:
            return False
        if entries is not None:
            self.last_seen = self._recognise(entries, by_marker=False)
            self.known = {**self.known, **{e.pid: e.start_time for e in self.last_seen}}
        return entries is not None

    def doubtful(self) -> list[ProcessInfo] | None:
        """The processes that may be members, with no proof. None if even that is unknown."""
        if self.is_subreaper or not self.table.hides_environments:
            return []
        if self._began is None:
            return None
        try:
            return self.table.untraceable(self._orphans, self._began - _LAUNCH_SECONDS)
        except TableError:
            return None

    def signal_group(self, number: int) -> bool:
        """Signal the CLI's process group, and say whether it has anyone. This needs no table."""
        # Until the CLI is reaped, its pid cannot name another group. Afterwards the table is the
        # safer guide, if it can be read.
        is_last_resort = self.problem and time.monotonic() - self._reaped_at < _TRUSTED_SECONDS
        if self.cli is None or self.cli <= 1 or not (self.status is None or is_last_resort):
            return False
        try:
            os.killpg(self.cli, number)
            if number == TERM:
                os.killpg(self.cli, CONT)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    def signal(self, entry: ProcessInfo, number: int) -> bool:
        """Signal one process, unless its pid was reused. Return False if that is not permitted."""
        handle = _open_pidfd(entry.pid)
        try:
            if self.table.still_runs(entry):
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

    def _is_stale(self) -> bool:
        """Whether a pid from the latest look may be a stranger's by now, as after a suspension."""
        return time.monotonic() - self.looked_at >= _TRUSTED_SECONDS

    def _look(self, by_marker: bool) -> None:
        began, entries = time.monotonic(), self.table.all()
        members = self._recognise(entries, by_marker)
        if not members and self.last_seen:
            # A list is not made in one instant. The last member may have forked and exited in it.
            entries = self.table.all()
            members = self._recognise(entries, by_marker)
        useful = {entry.session for entry in members}
        if not self._is_stale():
            # For that reason too, a member that has just gone is kept for one more look.
            useful |= {entry.pid for entry in self.last_seen}
        past = {pid: start for pid, start in self.known.items() if pid in useful}
        self.known = {**past, **{entry.pid: entry.start_time for entry in members}}
        self.last_seen, self.looked_at = members, began
        self._note_orphans(entries, {entry.pid for entry in members})

    def _recognise(self, entries: list[ProcessInfo], by_marker: bool) -> list[ProcessInfo]:
        me = os.getpid()
        living = {entry.pid for entry in entries}
        ours = {entry.pid for entry in entries if self.known.get(entry.pid) == entry.start_time}
        if self.cli is not None and self.status is None:
            ours.add(self.cli)
        if self.tag:
            ours |= {pid for pid in living if process_tag.is_on(pid, self.tag)}
        if by_marker and self._marker:
            ours |= self.table.carrying(self._marker, living - ours)
        # A living process with the pid of a past member, or of the keeper, is a stranger.
        sessions = {self._keeper} - (living - {me})
        if not self._is_stale():
            sessions |= self.known.keys() - living
        creators = set(self.known.values())

        followers: dict[int, list[ProcessInfo]] = {}
        queue: list[ProcessInfo] = []
        for entry in entries:
            if entry.pid in ours or entry.session in sessions or entry.creator in creators:
                queue.append(entry)
            else:
                for leader in (entry.parent, entry.session):
                    followers.setdefault(leader, []).append(entry)
        found: dict[int, ProcessInfo] = {}
        for entry in queue:
            if entry.pid not in found and entry.pid != me:
                found[entry.pid] = entry
                queue.extend(followers.get(entry.pid, ()))
        return list(found.values())

    def _note_orphans(self, entries: list[ProcessInfo], members: set[int]) -> None:
        """Keep the processes that have no parent, and whose session nobody else is known to own."""
        others = [entry for entry in entries if entry.pid not in members]
        self._foreign_sessions &= {entry.session for entry in others}
        led = {entry.pid for entry in others}
        self._orphans = [
            entry
            for entry in others
            if entry.parent == 1
            and entry.session not in self._foreign_sessions
            and (entry.session == entry.pid or entry.session not in led)
        ]
        # Such an orphan may be ours, and so may a session that has started under it. Those of the
        # first look are mostly services, from which nearly everything on the machine descends.
        self._first_pids = self._first_pids or {entry.pid for entry in entries}
        orphans = {entry.pid for entry in self._orphans}
        below = _descendants(others, *(orphans - self._first_pids))
        unknown = {1, *orphans, *(entry.pid for entry in below)}
        self._foreign_sessions |= {
            entry.pid
            for entry in others
            if entry.pid == entry.session and entry.parent not in unknown
        }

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
                self.status, self._reaped_at = status, time.monotonic()
        return False


def _descendants(entries: list[ProcessInfo], *ancestors: int) -> list[ProcessInfo]:
    children: dict[int, list[ProcessInfo]] = {}
    for entry in entries:
        children.setdefault(entry.parent, []).append(entry)
    found = [entry for pid in ancestors for entry in children.pop(pid, ())]
    for entry in found:
        found.extend(children.pop(entry.pid, ()))
    return found


def _open_pidfd(pid: int) -> int | None:
    """A descriptor that refers to this process even if its pid is reused. None if unsupported."""
    try:
        return os.pidfd_open(pid) if sys.platform == "linux" else None
    except (AttributeError, OSError):
        return None
