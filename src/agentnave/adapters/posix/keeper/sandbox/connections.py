"""Asks the kernel whether a command, in its own network namespace, failed to connect.

The usual error texts also turn up in logs, source files and tests, where they prove nothing.
"""

from __future__ import annotations

import contextlib
import os
import re

UNREACHABLE, REFUSED = "unreachable", "refused"
"""An address that is not the loopback's, or a name server; and a closed port on the loopback."""

_COUNTERS = {
    "OutNoRoutes": UNREACHABLE,
    "Ip6OutNoRoutes": UNREACHABLE,
    "NoPorts": UNREACHABLE,
    "AttemptFails": REFUSED,
}


class ConnectionCounters:
    """The open files keep the namespace's counters readable after its last process has gone."""

    def __init__(self, pid: int) -> None:
        self._files: list[int] = []
        for name in ("snmp", "snmp6"):
            with contextlib.suppress(OSError):
                self._files.append(os.open(f"/proc/{pid}/net/{name}", os.O_RDONLY))

    def failures(self) -> set[str] | None:
        """The kinds of failure so far. None if the kernel does not say."""
        counts: dict[str, str] = {}
        with contextlib.suppress(OSError):
            for file in self._files:
                rows = [line.split() for line in os.read(file, 65536).decode().splitlines()]
                # One file has a name and a count on each line. The other has them on two lines.
                counts.update({row[0]: row[1] for row in rows if len(row) == 2})
                for names, values in zip(rows[::2], rows[1::2]):  # noqa: B905
                    if names[0] == values[0]:
                        counts.update(zip(names, values))  # noqa: B905
        if "AttemptFails" not in counts:
            return None
        return {kind for name, kind in _COUNTERS.items() if counts.get(name, "0") != "0"}

    def close(self) -> None:
        for file in self._files:
            os.close(file)


def is_open_outside(ports: list[str]) -> bool | None:
    """Whether something on this machine listens on one of them. None if that cannot be seen."""
    try:
        with open("/proc/net/tcp") as file:
            table = file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError), open("/proc/net/tcp6") as file:
        table += file.read()
    return any(re.search(f":{int(port):04X} 0+:0000 0A ", table) for port in ports)
