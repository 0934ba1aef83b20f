"""The thread that sends the early replies, until the SDK's transport takes the wire over."""

import os
import select
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress

from agentnave.adapters.mcp.early.replies import EarlyReplies
from agentnave.adapters.mcp.transports.wire import Wire

# With this much held for the SDK, reading stops, and the rest stays in the host's pipe.
_MOST_HELD_BYTES = 16 * 1024
# The imports would otherwise keep this thread waiting for 5 ms after each of its system calls.
_SWITCH_SECONDS = 0.0002


@contextmanager
def answering_early(wire: Wire, replies: EarlyReplies) -> Generator[None]:
    """Leave `wire` alone during the block. Afterwards it holds all that is left to do."""
    stop_signal, stopper = os.pipe()
    thread = threading.Thread(target=_respond, args=(wire, replies, stop_signal), daemon=True)
    usual_switch = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    thread.start()
    try:
        yield
    finally:
        os.write(stopper, b"!")
        thread.join()
        os.close(stopper)
        os.close(stop_signal)
        sys.setswitchinterval(usual_switch)
        wire.answered = replies.opening


def _respond(wire: Wire, replies: EarlyReplies, stop_signal: int) -> None:
    """A line leaves `wire.unread` only once it has a reply, so stopping anywhere loses nothing."""
    start = 0  # The lines before this are left for the SDK.
    # The SDK's transport will meet the same error, and knows what to do.
    with suppress(OSError):
        while not wire.has_ended:
            if wire.unsent:
                if select.select([stop_signal], [wire.output], [])[0]:
                    return
                with suppress(BlockingIOError):
                    del wire.unsent[: os.write(wire.output, wire.unsent)]
            elif end := wire.unread.find(b"\n", start) + 1:
                if (reply := replies.answer(bytes(wire.unread[start:end]))) is None:
                    return
                if reply:
                    wire.unsent += reply
                    del wire.unread[start:end]
                else:
                    start = end
            else:
                room = _MOST_HELD_BYTES - len(wire.unread)
                if not room or stop_signal in select.select([stop_signal, wire.input], [], [])[0]:
                    return
                with suppress(BlockingIOError):
                    chunk = os.read(wire.input, room)
                    wire.unread += chunk
                    wire.has_ended = not chunk
