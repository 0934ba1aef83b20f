"""The process table from `ps`, for a machine that has neither /proc nor macOS's own calls.

It uses only what the `ps` of macOS and that of Linux have in common. Each call may take tens of
milliseconds, so none is made for a single signal.
"""

from __future__ import annotations

import os
import subprocess
import time

from .process_table import ProcessInfo, ProcessTable, TableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_COLUMNS = "pid=,ppid=,pgid=,stat=,lstart=,ucomm="
_TIMEOUT_SECONDS = 4


class PsTable(ProcessTable):
    source = "ps"
    checks_start_time = False

    def all(self) -> list[ProcessInfo]:
        entries = _entries("-A")
        if all(entry.pid != os.getpid() for entry in entries):
            raise TableError("ps gave no complete list")
        return entries

    def get(self, pid: int) -> ProcessInfo | None:
        return next(iter(_entries("-p", str(pid))), None)

    def still_runs(self, entry: ProcessInfo) -> bool:
        # Any leader of a session passes for an earlier one with its pid, so `entry` must be recent.
        try:
            return (os.getsid(entry.pid), os.getpgid(entry.pid)) == (entry.session, entry.group)
        except OSError:
            return False

    def arguments(self, pid: int) -> list[str]:
        return _ps("-ww", "-o", "command=", "-p", str(pid)).split()

    def carrying(self, variable: str, pids: Iterable[int]) -> set[int]:
        def mentions(flags: str) -> dict[int, int]:
            rows = (line.split() for line in _ps(flags, "-o", "pid=,command=").splitlines())
            return {int(row[0]): row.count(variable) for row in rows if variable in row}

        # `e` prints the environment after the arguments. A match in the arguments must not count.
        anywhere = mentions("axeww")
        suspects = anywhere.keys() & set(pids)
        in_arguments = mentions("axww") if suspects else {}
        return {pid for pid in suspects if anywhere[pid] > in_arguments.get(pid, 0)}

    def untraceable(self, orphans: list[ProcessInfo], since: float) -> list[ProcessInfo]:
        import calendar

        def started(entry: ProcessInfo) -> int:
            return calendar.timegm(time.strptime(entry.start_time, "%a %b %d %H:%M:%S %Y"))

        # Every service leads its own session, and `ps` cannot tell a service from other leaders.
        young = [e for e in orphans if e.session != e.pid and started(e) >= int(since) - 1]
        if not young:
            return []
        bare, with_environment = (
            {tuple(line.split()) for line in _ps(flags, "-o", "pid=,uid=,command=").splitlines()}
            for flags in ("axww", "axeww")
        )
        hidden = {row[:2] for row in bare & with_environment}
        return [entry for entry in young if (str(entry.pid), str(os.getuid())) in hidden]


def _entries(*selection: str) -> list[ProcessInfo]:
    entries: list[ProcessInfo] = []
    for line in _ps(*selection, "-o", _COLUMNS).splitlines():
        fields = line.split(None, 9)
        if len(fields) < 10 or fields[3].startswith("Z"):
            continue
        pid, parent, group = map(int, fields[:3])
        try:
            session = os.getsid(pid)
        except OSError:
            continue
        start_time = " ".join(fields[4:9])
        entries.append(ProcessInfo(pid, parent, group, session, start_time, fields[9].strip()))
    return entries


def _ps(*arguments: str) -> str:
    try:
        listing = subprocess.run(
            ["ps", *arguments],
            env={"PATH": "/bin:/usr/bin", "LC_ALL": "C", "TZ": "UTC"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        # macOS's `ps` is setuid, and no such program can start inside a sandbox.
        raise TableError(f"ps could not start: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise TableError("ps gave no answer") from None
    # For a pid that does not exist, it exits with 1 and says nothing.
    if listing.returncode and (listing.stderr or listing.returncode != 1 or "-p" not in arguments):
        complaint = " ".join(listing.stderr.decode(errors="replace").split())[:100]
        raise TableError(f"ps failed: {complaint or listing.returncode}")
    return listing.stdout.decode(errors="replace")
