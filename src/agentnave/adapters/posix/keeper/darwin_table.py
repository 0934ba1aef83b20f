"""The process table of macOS, from the kernel's own calls.

They take microseconds, need no setuid program, and give each process an id that is never reused.
The records' layouts are those of xnu's `bsd/sys/proc_info.h` and `proc_info_private.h`. One of the
records is private, so `open_if_sound` checks them against this process before anything relies on
them.
"""

from __future__ import annotations

import ctypes
import errno
import os
import struct

from .process_table import ProcessInfo, ProcessTable, TableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

# Each is a flavour of `proc_pidinfo`, with the fields that are read from its record.
_START = 3, struct.Struct("=120xQQ")
"""proc_bsdinfo: the start time's seconds and microseconds. Only for this user's processes."""
_SHORT = 13, struct.Struct("=III4x16s32x")
"""proc_bsdshortinfo: the pid, the parent, the group and the name."""
_IDS = 17, struct.Struct("=16xQQii16x")
"""proc_uniqidentifierinfo: its id, its parent's id, its version and its first parent's version."""

_ALL_PIDS = 1
_MOST_PIDS = 100_000
_CTL_KERN, _KERN_PROCARGS2 = 1, 49
_LAUNCHD = 1


def open_if_sound() -> DarwinTable | None:
    """The table, if it describes this process correctly."""
    try:
        table = DarwinTable()
        own = table.get(os.getpid())
        if own and (own.parent, own.group) == (os.getppid(), os.getpgrp()):
            is_ordered = int(own.start_time) > int(own.creator or 0) > 0
            return table if is_ordered and own.pid in table.pids() else None
    except (AttributeError, OSError):
        pass
    return None


class DarwinTable(ProcessTable):
    source = "the kernel's own calls"

    def __init__(self) -> None:
        self._system = ctypes.CDLL(None, use_errno=True)
        self._pids = (ctypes.c_int * _MOST_PIDS)()
        self._listed: dict[int, ProcessInfo] = {}

    def pids(self) -> list[int]:
        size = self._system.proc_listpids(_ALL_PIDS, 0, self._pids, ctypes.sizeof(self._pids))
        if size <= 0:
            raise TableError(f"the kernel refused: {os.strerror(ctypes.get_errno())}")
        return [pid for pid in self._pids[: size // ctypes.sizeof(ctypes.c_int)] if pid > 0]

    def all(self) -> list[ProcessInfo]:
        self._listed = {}
        return self.quickly()

    def quickly(self) -> list[ProcessInfo]:
        listed: dict[int, ProcessInfo] = {}
        for pid in self.pids():
            try:
                entry = self._listed.get(pid) or self.get(pid)
            except TableError:
                continue  # It is outside the sandbox that we are in, so it is no descendant.
            if entry:
                listed[pid] = entry
        self._listed = listed
        return list(listed.values())

    def get(self, pid: int) -> ProcessInfo | None:
        if not ((ids := self._record(pid, _IDS)) and (short := self._record(pid, _SHORT))):
            return None
        try:
            session = os.getsid(pid)
        except OSError:
            return None
        name = short[3].partition(b"\0")[0].decode(errors="replace")
        return ProcessInfo(pid, short[1], short[2], session, str(ids[0]), name, str(ids[1]))

    def arguments(self, pid: int) -> list[str]:
        return [os.fsdecode(word) for word in self._strings(pid)[0]]

    def carrying(self, variable: str, pids: Iterable[int]) -> set[int]:
        wanted = os.fsencode(variable)
        return {pid for pid in pids if wanted in self._strings(pid)[1]}

    def untraceable(self, orphans: list[ProcessInfo], since: float) -> list[ProcessInfo]:
        return [
            entry
            for entry in orphans
            if self._start_of(entry.pid) >= since
            and not self._is_service(entry)
            and not self._strings(entry.pid)[1]
        ]

    def _start_of(self, pid: int) -> float:
        """0 if it has gone, or is another user's."""
        try:
            seconds, microseconds = self._record(pid, _START) or (0, 0)
        except TableError:
            return 0
        return seconds + microseconds / 1e6

    def _is_service(self, entry: ProcessInfo) -> bool:
        """Whether launchd started it, as opposed to adopting it."""
        own, launchd = self._record(entry.pid, _IDS), self._record(_LAUNCHD, _IDS)
        if not (own and launchd):
            return False
        if own[3]:
            return own[3] == launchd[2]
        # Older systems lack the first parent's version. An orphan that calls `exec` then also
        # names launchd as its parent, but it seldom leads a session as a service does.
        return own[1] == launchd[0] and entry.session == entry.pid

    def _record(self, pid: int, kind: tuple[int, struct.Struct]) -> tuple[Any, ...] | None:
        """None for a process that has exited."""
        flavour, layout = kind
        buffer = ctypes.create_string_buffer(layout.size)
        size = self._system.proc_pidinfo(pid, flavour, ctypes.c_uint64(0), buffer, layout.size)
        if size == layout.size:
            return layout.unpack(buffer.raw)
        if size <= 0 and ctypes.get_errno() == errno.ESRCH:
            return None
        raise TableError(f"the kernel refused: {os.strerror(ctypes.get_errno())}")

    def _strings(self, pid: int) -> tuple[list[bytes], list[bytes]]:
        """Its arguments and its variables. The kernel leaves out those of Apple's own programs."""
        name = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, pid)
        size = ctypes.c_size_t()

        def ask(buffer: object) -> bool:
            nothing = ctypes.c_size_t(0)
            return self._system.sysctl(name, 3, buffer, ctypes.pointer(size), None, nothing) == 0

        if not ask(None):
            return [], []
        # With too small a buffer the kernel gives the end of the text, and no error.
        size.value += 4096
        buffer = ctypes.create_string_buffer(size.value)
        if not ask(buffer) or size.value < 4:
            return [], []
        # The number of arguments, the program's path, padding, the arguments, the variables.
        data = buffer.raw[: size.value]
        count = struct.unpack_from("=i", data)[0]
        words = data[4:].partition(b"\0")[2].lstrip(b"\0").split(b"\0")
        return words[:count], [word for word in words[count:] if b"=" in word]
