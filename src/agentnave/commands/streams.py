"""The command's standard streams, which may be closed or have lost their reader."""

import os
import signal
import sys


def open_closed_streams() -> None:
    """Puts /dev/null in their place, or the next file to be opened would get their descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 - open until the exit


def print_out(text: str) -> None:
    """Writes and flushes stdout. If that fails, the command exits with no traceback."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        # Python flushes stdout again as it exits, and would report that failure too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise SystemExit(128 + signal.SIGPIPE) from None
        raise SystemExit(f"Could not write to stdout: {error.strerror}.") from None
