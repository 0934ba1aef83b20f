"""The system-call filter that closes what mounts and namespaces leave open.

- A Unix socket is reachable through a read-only mount, and Docker's or tmux's would lead out.
  Only a connected pair of stream sockets is allowed, which programs use among their own processes.
- io_uring can open sockets without the `socket` call.
- In a user namespace of its own, a command could rename or remove a protected mount point.
- The kernel's key rings hold credentials.
"""

from __future__ import annotations

import errno
import os
import struct

from . import Unavailable

# For each processor: its id, then the numbers of socket, socketpair, clone, unshare and add_key.
_PROCESSORS = {
    "x86_64": (0xC000003E, 41, 53, 56, 272, 248),
    "aarch64": (0xC00000B7, 198, 199, 220, 97, 217),
}
_IO_URING_SETUP, _CLONE3 = 425, 435
_X32_CALLS = 0x40000000
_INET, _INET6, _NETLINK = 2, 10, 16
_STREAM, _SEQPACKET, _TYPE_MASK = 1, 5, 0xF
_NEW_USER_NAMESPACE = 0x10000000

_CALL, _PROCESSOR, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_LOAD, _AND, _RETURN = 0x20, 0x54, 0x06
_EQUALS, _AT_LEAST, _HAS_BITS = 0x15, 0x35, 0x45


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _when(test: int, value: int, *then: bytes) -> bytes:
    """Runs `then` if the loaded value passes the test. `then` must end in a return."""
    body = b"".join(then)
    return _step(test, value, 0, len(body) // 8) + body


def _fail(number: int) -> bytes:
    return _step(_RETURN, 0x00050000 | number)


def program() -> bytes:
    machine = os.uname().machine
    if machine not in _PROCESSORS:
        raise Unavailable(f"the sandbox has no system-call filter for {machine} processors")
    processor, socket, socketpair, clone, unshare, add_key = _PROCESSORS[machine]
    allow, absent = _step(_RETURN, 0x7FFF0000), _fail(errno.ENOSYS)
    # Few other things give this error, so it shows in the output what was stopped.
    no_such_socket = _fail(errno.EAFNOSUPPORT)
    only_internet = (
        _step(_LOAD, _FIRST_ARGUMENT),
        *(_when(_EQUALS, family, allow) for family in (_INET, _INET6, _NETLINK)),
        no_such_socket,
    )
    only_connected = (
        _step(_LOAD, _SECOND_ARGUMENT),
        _step(_AND, _TYPE_MASK),
        *(_when(_EQUALS, kind, allow) for kind in (_STREAM, _SEQPACKET)),
        no_such_socket,
    )
    no_new_user = (
        _step(_LOAD, _FIRST_ARGUMENT),
        _when(_HAS_BITS, _NEW_USER_NAMESPACE, _fail(errno.EPERM)),
        allow,
    )
    # request_key and keyctl follow add_key. The C library falls back from clone3 to clone.
    absent_calls = (_IO_URING_SETUP, _CLONE3, add_key, add_key + 1, add_key + 2)
    own_calls = _when(
        _EQUALS,
        processor,
        _step(_LOAD, _CALL),
        _when(_AT_LEAST, _X32_CALLS, absent),
        _when(_EQUALS, socket, *only_internet),
        _when(_EQUALS, socketpair, *only_connected),
        *(_when(_EQUALS, call, *no_new_user) for call in (clone, unshare)),
        *(_when(_EQUALS, call, absent) for call in absent_calls),
        allow,
    )
    return _step(_LOAD, _PROCESSOR) + own_calls + absent
