"""Turns signals into a readable descriptor, so that the main loop handles them."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # The public module imports enum: a third of the keeper's start-up.

CONT, KILL, TERM = signal.SIGCONT, signal.SIGKILL, signal.SIGTERM
CATCHABLE = [number for number in range(1, 32) if number not in (KILL, signal.SIGSTOP)]
STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, TERM)
_ALIASES = ("SIGIOT", "SIGCLD", "SIGPOLL")


def name_of(number: int) -> str:
    for name, value in vars(signal).items():
        if value == number and name.startswith("SIG") and "_" not in name and name not in _ALIASES:
            return name
    return f"signal {number}"


class Signals:
    """`fd` turns readable when a child exits, or when this process is asked to end."""

    def __init__(self) -> None:
        self.stop_signal: str | None = None
        """The name of the signal that asked this process to end."""
        self.fd, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *STOP_SIGNALS):
            signal.signal(number, lambda _number, _frame: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def consume(self) -> None:
        """Call only when `fd` is readable."""
        for number in os.read(self.fd, 4096):
            if number in STOP_SIGNALS:
                self.stop_signal = name_of(number)
