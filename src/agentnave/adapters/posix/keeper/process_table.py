"""Lists the machine's living processes, from /proc or, where there is none, from `ps`."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_INT_AND_QUIT = 0b110


class ProcessInfo:
    __slots__ = ("group", "name", "parent", "pid", "session", "start_time")

    def __init__(self, pid: int, parent: int, group: int, session: int, start_time: str, name: str):
        self.pid = pid
        self.parent = parent
        self.group = group
        self.session = session
        self.start_time = start_time
        """Tells this process from a later one that reuses its pid."""
        self.name = name

    def __str__(self) -> str:
        # Never its arguments, which may hold secrets.
        name = "".join(letter if letter.isprintable() else "?" for letter in self.name[:32])
        return f"{name} (pid {self.pid})"


class ProcTable:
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
        """The pids whose environment holds `variable`, which is given as NAME=value."""
        wanted = os.fsencode(variable)
        return {pid for pid in pids if wanted in _read(f"/proc/{pid}/environ").split(b"\0")}

    def descriptor(self, pid: int, fd: int) -> str | None:
        """What a process's descriptor refers to, such as `pipe:[123]`. None if that is unknown."""
        try:
            return os.readlink(f"/proc/{pid}/fd/{fd}")
        except OSError:
            return None

    def is_shell_job(self, pid: int) -> bool:
        """Whether it ignores SIGINT and SIGQUIT, like a command that a shell started with `&`."""
        ignored = _read(f"/proc/{pid}/stat", whole=False).rpartition(b") ")[2].split()[30:31]
        return bool(ignored) and int(ignored[0]) & _INT_AND_QUIT == _INT_AND_QUIT


class PsTable:
    """Uses only what the `ps` of macOS and that of Linux have in common."""

    _COLUMNS = "pid=,ppid=,pgid=,stat=,lstart=,ucomm="

    def all(self) -> list[ProcessInfo]:
        return self._entries("-A")

    def get(self, pid: int) -> ProcessInfo | None:
        return next(iter(self._entries("-p", str(pid))), None)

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

    def descriptor(self, pid: int, fd: int) -> str | None:
        return None

    def is_shell_job(self, pid: int) -> bool:
        return False

    def _entries(self, *selection: str) -> list[ProcessInfo]:
        entries: list[ProcessInfo] = []
        for line in _ps(*selection, "-o", self._COLUMNS).splitlines():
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


def open_table() -> ProcTable | PsTable:
    return ProcTable() if os.path.exists("/proc/self/stat") else PsTable()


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


def _ps(*arguments: str) -> str:
    import subprocess

    listing = subprocess.run(
        ["ps", *arguments],
        env={"PATH": "/bin:/usr/bin", "LC_ALL": "C", "TZ": "UTC"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        start_new_session=True,
    )
    return listing.stdout.decode(errors="replace")
