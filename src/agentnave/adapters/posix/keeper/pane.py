"""A keeper inside a terminal pane. The CLI has the terminal, and a deadline is the lifeline.

No server need be there, so it talks through the files of its window's folder:

    order      what to launch; one that is there when SIGTERM comes replaces the running CLI
    started    this keeper's pid, and why it could not launch, if so
    deadline   seconds since the epoch; a server may move it
    alive      locked for as long as this keeper lives
    exit       how the CLI ended
"""

from __future__ import annotations

import fcntl
import marshal
import os
import select
import termios
import time

from . import Refusal, child, stopping
from .machine import ThisMachine
from .scratch import Scratch
from .signals import CONT, Signals, signal
from .tree import Tree, become_subreaper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ORDER, STARTED, DEADLINE, ALIVE, EXIT = "order", "started", "deadline", "alive", "exit"

_TICK_SECONDS = 0.5
# The server's values of these describe its own terminal, if any.
_OF_THE_TERMINAL = (
    *("TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"),
    *("TMUX", "TMUX_PANE", "COLUMNS", "LINES"),
)
_RESET_TERMINAL = b"\x1b[?1049l\x1b]2;\x07\x1bc"


def put(folder: str, name: str, data: bytes) -> None:
    """A reader finds the whole file or none."""
    path = os.path.join(folder, name)
    with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
    os.replace(f"{path}.new", path)


def get(folder: str, name: str) -> Any:
    """A value that `marshal` wrote, or None."""
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return marshal.load(file)
    except (OSError, EOFError, ValueError):
        return None


def main(folder: str) -> None:
    fcntl.flock(os.open(os.path.join(folder, ALIVE), os.O_RDWR), fcntl.LOCK_EX)
    PaneKeeper(folder).run()


class PaneKeeper:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._adopting = become_subreaper()
        self._signals = Signals()
        self._scratch = Scratch(os.path.join(folder, "private"))
        self._deadline = 0.0
        # From here on the CLI is in the foreground, and this process must not be stopped for that.
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)

    def run(self) -> None:
        modes = termios.tcgetattr(0)
        while tree := self._launch():
            report = self._keep(tree)
            is_replaced = os.path.exists(os.path.join(self._folder, ORDER))
            if not (is_replaced and self._signals.ending == "SIGTERM"):
                put(self._folder, EXIT, marshal.dumps(report))
                return
            self._signals.ending = None
            termios.tcsetattr(0, termios.TCSAFLUSH, modes)
            os.write(1, _RESET_TERMINAL)

    def _launch(self) -> Tree | None:
        rules, order = get(self._folder, ORDER)
        os.unlink(os.path.join(self._folder, ORDER))  # it holds the environment, secrets and all
        try:
            argv, env, cwd = ThisMachine(**rules).prepare(order, self._scratch)
            env = {name: value for name, value in env.items() if name not in _OF_THE_TERMINAL}
            pid = child.start(argv, {**env, "TERM": os.environ.get("TERM", "screen")}, cwd)
        except Refusal as refusal:
            self._announce((str(refusal), refusal.hint, refusal.missing))
            return None
        tree = Tree(order["invocation_id"], pid, os.getpid(), adopting=self._adopting)
        try:
            os.tcsetpgrp(0, pid)
            tree.signal_group(CONT)  # in case it has already been stopped for using the terminal
            self._announce(None)
        except OSError:
            self._signals.ending = "SIGHUP"
        return tree

    def _announce(self, refusal: tuple[str, str | None, bool] | None) -> None:
        put(self._folder, STARTED, marshal.dumps((os.getpid(), refusal)))

    def _keep(self, tree: Tree) -> dict[str, Any]:
        has_expired = False
        try:
            while tree.cli_is_running() and not self._signals.ending and not has_expired:
                if self._pause(_TICK_SECONDS):
                    tree.signal_group(CONT)  # Ctrl-Z: there is no shell here to bring it back
                if not tree.adopting:
                    tree.members(by_marker=False)
                self._deadline = get(self._folder, DEADLINE) or self._deadline
                has_expired = time.time() >= self._deadline
        finally:
            report = stopping.stop(tree, self._pause)
        return {"exit": report, "has_expired": has_expired, "signalled": self._signals.ending}

    def _pause(self, seconds: float) -> bool:
        """Whether a signal cut it short."""
        if woken := bool(select.select([self._signals.fd], [], [], seconds)[0]):
            self._signals.consume()
        return woken
