"""Who is at the other end of a control socket, as the kernel tells it."""

import socket
import struct
import sys

from agentnave.adapters.posix.nesting import keepers_above

_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2
_XUCRED_BYTES = 76


def user_and_process(connection: socket.socket) -> tuple[int, int]:
    """The process id is 0 if it is in another container. Raises `OSError`."""
    if sys.platform == "linux":
        pid, user, _ = struct.unpack(
            "iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        )
        return user, pid
    credentials = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_BYTES)
    return struct.unpack_from("II", credentials)[1], connection.getsockopt(
        _SOL_LOCAL, _LOCAL_PEERPID
    )


def may_act(pid: int) -> bool:
    """Nothing that runs under a keeper may: it could approve its own command."""
    try:
        return keepers_above(pid) == 0
    except OSError:
        return False
