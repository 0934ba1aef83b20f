"""A person who runs the rig's CLI in a terminal of their own, with no AgentNave."""

import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager

from tests.support.waiting import eventually


@contextmanager
def in_own_terminal(lab, *arguments):
    """Yields a function that waits until one of some words is shown, and returns those shown."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    env, shown = lab.box.env | {"TERM": "xterm"}, bytearray()

    def shown_of(words):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return [word for word in words if word.encode() in shown]

    def await_any(*words):
        eventually(lambda: shown_of(words))
        return shown_of(words)

    command = [lab.box.bin / lab.provider, *arguments]
    with subprocess.Popen(command, cwd=lab.work, env=env, **streams) as cli:
        try:
            yield await_any
        finally:
            cli.kill()
            os.close(screen)
            os.close(terminal)
