"""A network namespace with loopback only, so that a real CLI can reach nothing but the test."""

import fcntl
import os
import signal
import socket
import struct
import sys
from typing import NoReturn

_GET_FLAGS, _SET_FLAGS = 0x8913, 0x8914  # SIOCGIFFLAGS, SIOCSIFFLAGS
_UP = 0x1
_IFREQ = struct.Struct("16sH22x")


def require_isolation() -> None:
    """Raise unless loopback is the only interface that is up."""
    # Tunnel modules put an inert device in every namespace, so names alone would mislead.
    if sys.platform != "linux" or _interfaces_up() != ["lo"]:
        raise RuntimeError(
            "Real CLIs run only in a Linux network namespace with loopback alone: "
            "use `python -m tests.rig test` or `python -m tests.rig run COMMAND`."
        )


def exec_isolated(command: list[str]) -> NoReturn:
    """Replace this process with `command`, in a new namespace."""
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, "-I", __file__, *command])


def _interfaces_up() -> list[str]:
    return [name for _, name in socket.if_nameindex() if _flags(_GET_FLAGS, name) & _UP]


def _flags(operation: int, interface: str, flags: int = 0) -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        answer = fcntl.ioctl(handle, operation, _IFREQ.pack(interface.encode(), flags))
    return _IFREQ.unpack(answer)[1]


if __name__ == "__main__":
    _flags(_SET_FLAGS, "lo", _flags(_GET_FLAGS, "lo") | _UP)
    # Python ignores these, and an ignored signal stays ignored across exec.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execvp(sys.argv[1], sys.argv[1:])
