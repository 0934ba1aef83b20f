"""Lists the machine's living processes: from /proc, else from macOS's kernel, else from `ps`."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_INT_AND_QUIT = 0b110


class TableError(OSError):
    """The table could not be read. The message is a clause that says why."""


class ProcessInfo:
    __slots__ = ("creator", "group", "name", "parent", "pid", "session", "start_time")

    def __init__(
        self,
        pid: int,
        parent: int,
        group: int,
        session: int,
        start_time: str,
        name: str,
        creator: str | None = None,
    ):
        self.pid = pid
        self.parent = parent
        self.group = group
        self.session = session
        self.start_time = start_time
        """Tells this process from a later one that reuses its pid."""
        self.name = name
        self.creator = creator
        """The `start_time` of its parent, even one that has exited. Only where no two processes
        ever have the same."""

    def __str__(self) -> str:
        # Never its arguments, which may hold secrets.
        name = "".join(letter if letter.isprintable() else "?" for letter in self.name[:32])
        return f"{name} (pid {self.pid})"


class ProcessTable:
    """Any method may raise `TableError`. Zombies count as gone."""

    source = ""
    """Its name, for a person."""
    hides_environments = True
    """Whether `carrying` misses some of this user's programs, as it does Apple's own."""
    checks_start_time = True
    """Whether `still_runs` is right about an entry of any age."""

    def all(self) -> list[ProcessInfo]:
        raise NotImplementedError

    def quickly(self) -> list[ProcessInfo] | None:
        """Like `all`, but only new pids are read afresh. None if that would be no faster."""
        return None

    def get(self, pid: int) -> ProcessInfo | None:
        raise NotImplementedError

    def still_runs(self, entry: ProcessInfo) -> bool:
        """Whether its pid still names that process. This is cheap, and never raises."""
        try:
            current = self.get(entry.pid)
        except TableError:
            return False
        return current is not None and current.start_time == entry.start_time

    def arguments(self, pid: int) -> list[str]:
        raise NotImplementedError

    def carrying(self, variable: str, pids: Iterable[int]) -> set[int]:
        """The pids whose environment holds `variable`, which is given as NAME=value."""
        raise NotImplementedError

    def untraceable(self, orphans: list[ProcessInfo], since: float) -> list[ProcessInfo]:
        """Those that this user started after that wall time, and whose environment is hidden."""
        return []

    def descriptor(self, pid: int, fd: int) -> str | None:
        """What a process's descriptor refers to, such as `pipe:[123]`. None if that is unknown."""
        return None

    def is_shell_job(self, pid: int) -> bool:
        """Whether it ignores SIGINT and SIGQUIT, like a command that a shell started with `&`."""
        return False


class ProcTable(ProcessTable):
    source = "/proc"
    hides_environments = False

    def all(self) -> list[ProcessInfo]:
        entries = (self.get(int(name)) for name in os.listdir("/proc") if name.isdigit())
        return [entry for entry in entries if entry]

    def get(self, pid: int) -> ProcessInfo | None:
        head, _, tail = _read(f"/proc/{pid}/stat", whole=False).rpartition(b") ")
        fields = tail.split(None, 20)
        # A process whose first thread has ended shows as a zombie while the others run on.
        if len(fields) < 20 or (fields[0] in b"ZX" and int(fields[17]) <= 1):
            return None
        name = head.partition(b"(")[2].decode(errors="replace")
        return ProcessInfo(
            pid, int(fields[1]), int(fields[2]), int(fields[3]), fields[19].decode(), name
        )

    def arguments(self, pid: int) -> list[str]:
        return os.fsdecode(_read(f"/proc/{pid}/cmdline")).rstrip("\0").split("\0")

    def carrying(self, variable: str, pids: Iterable[int]) -> set[int]:
        wanted = os.fsencode(variable)
        return {pid for pid in pids if wanted in _read(f"/proc/{pid}/environ").split(b"\0")}

    def descriptor(self, pid: int, fd: int) -> str | None:
        try:
            return os.readlink(f"/proc/{pid}/fd/{fd}")
        except OSError:
            return None

    def is_shell_job(self, pid: int) -> bool:
        ignored = _read(f"/proc/{pid}/stat", whole=False).rpartition(b") ")[2].split()[30:31]
        return bool(ignored) and int(ignored[0]) & _INT_AND_QUIT == _INT_AND_QUIT


def open_table() -> ProcessTable:
    if os.path.exists("/proc/self/stat"):
        return ProcTable()
    if sys.platform == "darwin":
        try:
            from .darwin_table import open_if_sound
        except ImportError:  # This Python was built without ctypes.
            pass
        else:
            if table := open_if_sound():
                return table
    from .ps_table import PsTable

    return PsTable()


def _read(path: str, *, whole: bool = True) -> bytes:
    """Read a file in /proc. It counts as empty if the process is gone or is another user's."""
    try:
        fd = os.open(path, os.O_RDONLY)
        try:
            data = os.read(fd, 4096)
            while whole and (more := os.read(fd, 65536)):
                data += more
            return data
        finally:
            os.close(fd)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""
