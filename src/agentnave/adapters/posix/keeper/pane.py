"""The keeper's entry point in a terminal pane, where the CLI uses the terminal instead of pipes.

A window can outlive its server, so this keeper has no connection. It stops at a deadline, and it
talks to any server through these files in the window's folder:

    order      what to launch; if it exists when SIGTERM arrives, it replaces the running CLI
    started    this keeper's pid, and the reason if the launch failed
    deadline   when to stop, in seconds since the epoch; a server may change it
    alive      locked for as long as this keeper lives
    exit       how the CLI ended

Windows of earlier releases use the same files, so their names and contents must not change.
"""

from __future__ import annotations

import fcntl
import marshal
import os
import select
import termios
import time

from . import Refusal, child, stopping
from .confinement import LaunchConfinement
from .machine import ThisMachine
from .scratch import Scratch
from .signals import CONT, Signals, signal
from .tracker import Tracker
from .tree import ProcessTree, become_subreaper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LAUNCH, STARTED, DEADLINE, ALIVE, EXIT = "order", "started", "deadline", "alive", "exit"
SIGNALS = "signals"

_TICK_SECONDS = 0.5
# The server's values of these describe the server's terminal, not this pane.
_TERMINAL_VARIABLES = (
    *("TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"),
    *("TMUX", "TMUX_PANE", "COLUMNS", "LINES"),
)
_RESET_TERMINAL = b"\x1b[?1049l\x1b]2;\x07\x1bc"


def put(folder: str, name: str, data: bytes) -> None:
    """Write a file atomically, so that a reader never sees a part of it."""
    path = os.path.join(folder, name)
    with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
    os.replace(f"{path}.new", path)


def get(folder: str, name: str) -> Any:
    """Read a value that `marshal` wrote. None if the file is missing or damaged."""
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return marshal.load(file)
    except (OSError, EOFError, ValueError):
        return None


def main(folder: str) -> None:
    fcntl.flock(os.open(os.path.join(folder, ALIVE), os.O_RDWR), fcntl.LOCK_EX)
    PaneKeeper(folder).run()


class WindowDeadline:
    """The window's deadline. As for the server, time does not count while the machine sleeps."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._written: float | None = None
        self._moment = 0.0

    def has_passed(self) -> bool:
        written = get(self._folder, DEADLINE)
        if written and written != self._written:
            self._written, self._moment = written, time.monotonic() + written - time.time()
        return time.monotonic() >= self._moment


class PaneKeeper:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._is_subreaper = become_subreaper()
        self._signals = Signals()
        self._scratch = Scratch(os.path.join(folder, "private"))
        self._deadline = WindowDeadline(folder)
        self._confinement = LaunchConfinement()
        # The CLI gets the foreground. Using the terminal from the background must not stop us.
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)

    def run(self) -> None:
        try:
            self._run_each_launch()
        finally:
            self._confinement.release()
            self._scratch.remove()

    def _run_each_launch(self) -> None:
        modes = termios.tcgetattr(0)
        while tree := self._launch():
            report = self._supervise(tree)
            is_replaced = os.path.exists(os.path.join(self._folder, LAUNCH))
            if not (is_replaced and self._signals.stop_signal == "SIGTERM"):
                put(self._folder, EXIT, marshal.dumps(report))
                return
            self._signals.stop_signal = None
            termios.tcsetattr(0, termios.TCSAFLUSH, modes)
            os.write(1, _RESET_TERMINAL)

    def _launch(self) -> ProcessTree | None:
        rules, launch = get(self._folder, LAUNCH)
        os.unlink(os.path.join(self._folder, LAUNCH))  # It holds secrets.
        try:
            machine = ThisMachine(**rules)
            if launch.get("sandbox"):
                launch["sandbox"]["notes_path"] = os.path.join(self._folder, SIGNALS)
            argv, env, cwd = machine.prepare(launch, self._scratch)
            self._confinement.set_up(machine, launch, env, cwd, self._scratch)
            env = {name: value for name, value in env.items() if name not in _TERMINAL_VARIABLES}
            pid = child.start(argv, {**env, "TERM": os.environ.get("TERM", "screen")}, cwd)
        except Refusal as refusal:
            self._announce((str(refusal), refusal.hint, refusal.missing))
            return None
        tree = ProcessTree(
            launch["invocation_id"], pid, os.getpid(), is_subreaper=self._is_subreaper
        )
        try:
            os.tcsetpgrp(0, pid)
            tree.signal_group(CONT)  # in case it has already been stopped for using the terminal
            self._announce(None)
        except OSError:
            self._signals.stop_signal = "SIGHUP"
        return tree

    def _announce(self, refusal: tuple[str, str | None, bool] | None) -> None:
        put(self._folder, STARTED, marshal.dumps((os.getpid(), refusal)))

    def _supervise(self, tree: ProcessTree) -> dict[str, Any]:
        has_expired = False
        tracker = None if tree.is_subreaper else Tracker(tree)

        def pause(seconds: float) -> bool:
            """Wait for that long or until a signal arrives. Return whether one did."""
            readers = [self._signals.fd, *(tracker.readers if tracker else ())]
            seconds = min(seconds, tracker.seconds_to_look()) if tracker else seconds
            if woken := self._signals.fd in select.select(readers, [], [], seconds)[0]:
                self._signals.consume()
            if tracker:
                tracker.look_if_due()
            return woken

        try:
            while tree.cli_is_running() and not self._signals.stop_signal and not has_expired:
                if pause(_TICK_SECONDS):
                    tree.signal_group(CONT)  # Undo Ctrl-Z: no shell is here to resume the CLI.
                has_expired = self._deadline.has_passed()
        finally:
            self._confinement.end_commands()
            report = stopping.stop(tree, pause)
            self._confinement.release()
            if tracker:
                tracker.close()
        return {"exit": report, "has_expired": has_expired, "signalled": self._signals.stop_signal}
