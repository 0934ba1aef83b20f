"""The machine's living processes, from /proc or, where there is none, from `ps`."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_INT_AND_QUIT = 0b110


class Entry:
    __slots__ = ("born", "group", "name", "parent", "pid", "session")

    def __init__(self, pid: int, parent: int, group: int, session: int, born: str, name: str):
        self.pid = pid
        self.parent = parent
        self.group = group
        self.session = session
        self.born = born
        """Its start time, which tells it from a later process with the same pid."""
        self.name = name

    def __str__(self) -> str:
        # Never its arguments, which may hold secrets.
        name = "".join(letter if letter.isprintable() else "?" for letter in self.name[:32])
        return f"{name} (pid {self.pid})"


class ProcTable:
    def all(self) -> list[Entry]:
        entries = (self.get(int(name)) for name in os.listdir("/proc") if name.isdigit())
        return [entry for entry in entries if entry]

    def get(self, pid: int) -> Entry | None:
        head, _, tail = _read(f"/proc/{pid}/stat", whole=False).rpartition(b") ")
        fields = tail.split(None, 20)
        # A process whose first thread has ended shows as a zombie while the others run on.
        if len(fields) < 20 or (fields[0] in b"ZX" and int(fields[17]) <= 1):
            return None
        name = head.partition(b"(")[2].decode(errors="replace")
        return Entry(pid, int(fields[1]), int(fields[2]), int(fields[3]), fields[19].decode(), name)

    def arguments(self, pid: int) -> list[str]:
        return os.fsdecode(_read(f"/proc/{pid}/cmdline")).rstrip("\0").split("\0")

    def carrying(self, variable: str, pids: Iterable[int]) -> set[int]:
        """Those whose environment holds `variable`, given as NAME=value."""
        wanted = os.fsencode(variable)
        return {pid for pid in pids if wanted in _read(f"/proc/{pid}/environ").split(b"\0")}

    def descriptor(self, pid: int, fd: int) -> str | None:
        """What it refers to, such as `pipe:[123]`; None if that cannot be told."""
        try:
            return os.readlink(f"/proc/{pid}/fd/{fd}")
        except OSError:
            return None

    def is_shell_job(self, pid: int) -> bool:
        """Whether it ignores SIGINT and SIGQUIT, as a shell makes a command that ends in `&`."""
        ignored = _read(f"/proc/{pid}/stat", whole=False).rpartition(b") ")[2].split()[30:31]
        return bool(ignored) and int(ignored[0]) & _INT_AND_QUIT == _INT_AND_QUIT


class PsTable:
    """Uses only what the `ps` of macOS and that of Linux have in common."""

    _COLUMNS = "pid=,ppid=,pgid=,stat=,lstart=,ucomm="

    def all(self) -> list[Entry]:
        return self._entries("-A")

    def get(self, pid: int) -> Entry | None:
        return next(iter(self._entries("-p", str(pid))), None)

    def arguments(self, pid: int) -> list[str]:
        return _ps("-ww", "-o", "command=", "-p", str(pid)).split()

    def carrying(self, variable: str, pids: Iterable[int]) -> set[int]:
        def mentions(flags: str) -> dict[int, int]:
            rows = (line.split() for line in _ps(flags, "-o", "pid=,command=").splitlines())
            return {int(row[0]): row.count(variable) for row in rows if variable in row}

        # `e` appends the environment to the arguments, and a mention in those proves nothing.
        anywhere = mentions("axeww")
        suspects = anywhere.keys() & set(pids)
        in_arguments = mentions("axww") if suspects else {}
        return {pid for pid in suspects if anywhere[pid] > in_arguments.get(pid, 0)}

    def descriptor(self, pid: int, fd: int) -> str | None:
        return None

    def is_shell_job(self, pid: int) -> bool:
        return False

    def _entries(self, *selection: str) -> list[Entry]:
        entries: list[Entry] = []
        for line in _ps(*selection, "-o", self._COLUMNS).splitlines():
            fields = line.split(None, 9)
            if len(fields) < 10 or fields[3].startswith("Z"):
                continue
            pid, parent, group = map(int, fields[:3])
            try:
                session = os.getsid(pid)
            except OSError:
                continue
            born = " ".join(fields[4:9])
            entries.append(Entry(pid, parent, group, session, born, fields[9].strip()))
        return entries


def open_table() -> ProcTable | PsTable:
    return ProcTable() if os.path.exists("/proc/self/stat") else PsTable()


def _read(path: str, *, whole: bool = True) -> bytes:
    """Empty if the process has gone or is not ours to read. Running short of descriptors raises."""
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
