"""What /proc says about a server and its descendants. A process that has gone counts as zero."""

import os
import re
from pathlib import Path


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def _stat(pid: int) -> list[str]:
    """From the state on."""
    return _read(pid, "stat").rpartition(")")[2].split()


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _mebibytes(pid: int, file: str, field: str) -> float:
    found = re.search(rf"^{field}:\s+(\d+) kB", _read(pid, file), re.MULTILINE)
    return int(found[1]) / 1024 if found else 0


def family(pid: int) -> list[int]:
    """The process, then its descendants."""
    children: dict[int, list[int]] = {}
    for other in _all_pids():
        if stat := _stat(other):
            children.setdefault(int(stat[1]), []).append(other)
    members = [pid]
    for member in members:
        members += children.pop(member, [])
    return members


def command_line(pid: int) -> str:
    return _read(pid, "cmdline").replace("\0", " ").strip()


def is_zombie(pid: int) -> bool:
    return _stat(pid)[:1] == ["Z"]


def pss(pid: int) -> float:
    return _mebibytes(pid, "smaps_rollup", "Pss")


def private_memory(pid: int) -> float:
    """Unlike PSS, this does not move when other processes come to share the same libraries."""
    return _mebibytes(pid, "status", "RssAnon")


def peak_memory(pid: int) -> float:
    return _mebibytes(pid, "status", "VmHWM")


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def cpu_seconds(pid: int) -> float:
    """Of the whole family, those that it has reaped included. The clock ticks every 10 ms."""
    ticks = sum(int(field) for member in family(pid) for field in _stat(member)[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def wake_ups(pid: int) -> dict[str, int]:
    """How often each thread of the family has been on a CPU: finer than any tick."""
    return {
        task.name: sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", status)))
        for member in family(pid)
        for task in Path(f"/proc/{member}/task").glob("*")
        if (status := _read(member, f"task/{task.name}/status"))
    }
