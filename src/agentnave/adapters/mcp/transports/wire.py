"""Stdin and stdout, as the early replies use them and then leave them to the SDK's transport."""

import os
import stat


class Wire:
    """Moves both streams to private descriptors, out of reach of children and stray prints."""

    def __init__(self) -> None:
        self.input, self.output = os.dup(0), os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        # A terminal's mode is shared with the user's shell, so that one is left blocking.
        if _is_pipe(self.output):
            os.set_blocking(self.output, False)
        self.input_can_block = _is_pipe(self.input) or os.isatty(self.input)
        """Do not wait for other input. epoll refuses files and /dev/null; kqueue refuses
        /dev/null, and never reports a file's end."""
        self.answered: bytes | None = None
        """The connection's first request, if it has had its reply."""
        self.unread = bytearray()
        """What was taken from the input, and has yet to be served."""
        self.has_ended = False
        """Whether the input ended after `unread`. A terminal reports that only once."""
        self.unsent = bytearray()
        """What must be written before anything else."""


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
