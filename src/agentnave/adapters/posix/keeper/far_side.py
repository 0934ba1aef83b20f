"""The entry point at the far end of a carrier such as `ssh`.

The server cannot sweep this machine, so the first process stays behind as a guardian: if the
keeper is killed, it ends what the keeper held.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import sys

from . import main as keeper
from . import scratch, signals, stopping
from .lifeline import Lifeline
from .machine import ThisMachine, bin_setting
from .signals import signal
from .tree import Tree, become_subreaper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, NoReturn

_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"


def main(heartbeat: float, silence: float) -> NoReturn:
    signal.alarm(0)  # The bootstrap's guard against a connection that died before it was used.
    environ = _login_environment()
    files = scratch.Scratch(scratch.new_path(environ))
    adopting = become_subreaper()
    told, tell = os.pipe()

    class FarMachine(ThisMachine):
        def __init__(self, **rules: Any) -> None:
            super().__init__(environ, **rules)

        def _chosen(self, provider: str, name: str) -> str:
            own = environ.get(bin_setting(provider))
            return self._expand(own) if own else super()._chosen(provider, name)

        def prepare(self, order: Mapping[str, Any], scratch: scratch.Scratch):
            os.write(tell, order["invocation_id"].encode()[:512])
            return super().prepare(order, scratch)

    pid = os.fork()
    if pid == 0:
        os.setsid()
        keeper.main(files.path, False, Lifeline(heartbeat, silence), FarMachine)
    os.close(tell)
    status = _outlive(pid)
    if status:
        invocation_id = os.read(told, 512).decode(errors="replace")
        stopping.stop(Tree(invocation_id, None, pid, adopting=adopting))
        files.remove()
        if os.WIFSIGNALED(status):
            sys.exit(f"The keeper process was ended by {signals.name_of(os.WTERMSIG(status))}.")
    os._exit(1 if status else 0)


def _outlive(pid: int) -> int:
    """Wait for the keeper, passing on any request to end, and return its wait status."""

    def forward(number: int, _frame: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    for number in signals.ENDING:
        signal.signal(number, forward)
    _, status = os.waitpid(pid, 0)
    for number in signals.ENDING:
        signal.signal(number, signal.SIG_IGN)
    return status


def _login_environment() -> dict[str, str]:
    """What the carrier gave, completed from the account: some give next to nothing."""
    environ = {"PATH": _DEFAULT_PATH}
    with contextlib.suppress(KeyError):  # A container's user may have no account.
        account = pwd.getpwuid(os.getuid())
        name = account.pw_name
        environ.update(HOME=account.pw_dir, USER=name, LOGNAME=name, SHELL=account.pw_shell)
    return {**environ, **os.environ}
