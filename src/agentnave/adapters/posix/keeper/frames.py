"""What the server and a keeper say to each other: a kind, a length, a payload and a newline.

The newline is for carriers that hold output back until a line is complete, as `srun` does.

The server's values are marshalled, which costs the keeper no import. The keeper's are Python
literals, which are safe to parse even if its machine is not to be trusted.
"""

from __future__ import annotations

HELLO = b"\0agentnave-keeper\0\n"
"""A keeper's first bytes. Whatever comes before them is a login banner."""

CHUNK = 64 * 1024
_HEADER = 5
_LARGEST = 64 * 1024 * 1024

# To the keeper. The first two are each answered by one REPLY.
QUERY = b"q"
LAUNCH = b"l"
INPUT = b"i"
STOP = b"s"
STOP_GENTLY = b"g"
# From the keeper. EXIT is the last.
REPLY = b"r"
STDOUT = b"o"
STDERR = b"e"
TRACKED = b"t"
EXIT = b"x"
# Both ways.
HEARTBEAT = b"h"

_KINDS = b"".join(
    (QUERY, LAUNCH, INPUT, STOP, STOP_GENTLY, REPLY, STDOUT, STDERR, TRACKED, EXIT, HEARTBEAT)
)


def encode(kind: bytes, payload: bytes = b"") -> bytes:
    return b"".join((kind, len(payload).to_bytes(_HEADER - 1, "big"), payload, b"\n"))


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes | memoryview) -> list[tuple[bytes, bytes]]:
        """The frames that `data` completes. Raises `ValueError` if it is not made of frames."""
        self._buffer += data
        found: list[tuple[bytes, bytes]] = []
        start = 0
        with memoryview(self._buffer) as view:
            while len(view) - start >= _HEADER:
                kind = bytes(view[start : start + 1])
                length = int.from_bytes(view[start + 1 : start + _HEADER], "big")
                if kind not in _KINDS or length > _LARGEST:
                    raise ValueError("not a frame")
                end = start + _HEADER + length
                if end >= len(view):
                    break
                if view[end] != ord("\n"):
                    raise ValueError("not a frame")
                found.append((kind, bytes(view[start + _HEADER : end])))
                start = end + 1
        del self._buffer[:start]
        return found
