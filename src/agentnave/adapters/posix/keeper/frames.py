"""The messages between the server and a keeper. A frame is a kind, a length, a payload, a newline.

The newline is there because some connection commands, such as `srun`, send only whole lines.

The server encodes values with `marshal`, which the keeper can read without an import. The keeper
encodes values as Python literals, which are safe to parse even if they come from a hostile machine.
"""

from __future__ import annotations

HELLO = b"\0agentnave-keeper\0\n"
"""A keeper's first bytes. Whatever comes before them is a login banner."""

MARSHAL_VERSION = 4  # Every Python since 3.4 reads it.
CHUNK = 64 * 1024
_HEADER = 5
_LARGEST = 64 * 1024 * 1024

# To the keeper. The first two are each answered by one REPLY.
QUERY = b"q"
LAUNCH = b"l"
INPUT = b"i"
STOP = b"s"
STOP_GENTLY = b"g"
DEADLINE = b"d"
PASS = b"p"
# From the keeper. EXIT is the last of a launch.
REPLY = b"r"
STDOUT = b"o"
STDERR = b"e"
SANDBOX_NOTES = b"n"
TRACKED = b"t"
REUSABLE = b"u"  # Just before EXIT, from a local keeper that can take another run.
EXIT = b"x"
# Both ways.
HEARTBEAT = b"h"
SNAPSHOT = b"w"

_KINDS = b"".join(
    (
        *(QUERY, LAUNCH, INPUT, STOP, STOP_GENTLY, DEADLINE, PASS),
        *(REPLY, STDOUT, STDERR, SANDBOX_NOTES, TRACKED, REUSABLE, EXIT, HEARTBEAT, SNAPSHOT),
    )
)


def encode(kind: bytes, payload: bytes = b"") -> bytes:
    return b"".join((kind, len(payload).to_bytes(_HEADER - 1, "big"), payload, b"\n"))


class Decoder:
    """Splits a stream into frames. The caller may reuse its buffer after each `feed`."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, data: bytes | memoryview) -> list[tuple[bytes, bytes]]:
        """The frames that `data` completes. Raises `ValueError` if it is not made of frames."""
        found: list[tuple[bytes, bytes]] = []
        rest = memoryview(data)
        while rest:
            if not self._unfinished and (size := _size(rest)) <= len(rest):
                found.append(_split(rest[:size]))
            else:
                size = _size(self._unfinished) - len(self._unfinished)
                self._unfinished += rest[:size]
                if len(self._unfinished) == _size(self._unfinished):
                    found.append(_split(memoryview(self._unfinished)))
                    self._unfinished = bytearray()
            rest = rest[size:]
        return found


def _size(start: bytearray | memoryview) -> int:
    """The size of the whole frame, or of a header if the header is not complete yet."""
    if len(start) < _HEADER:
        return _HEADER
    length = int.from_bytes(start[1:_HEADER], "big")
    if start[0] not in _KINDS or length > _LARGEST:
        raise ValueError("not a frame")
    return _HEADER + length + 1


def _split(frame: memoryview) -> tuple[bytes, bytes]:
    if frame[-1] != ord("\n"):
        raise ValueError("not a frame")
    return bytes(frame[:1]), bytes(frame[_HEADER:-1])
