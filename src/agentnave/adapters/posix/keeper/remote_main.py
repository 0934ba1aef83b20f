"""The keeper's entry point on a remote machine.

The server cannot look for processes on this machine. So the first process forks the keeper and
stays behind as a watchdog: if the keeper is killed, the watchdog ends the run's processes. It
also takes the run's snapshot.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import sys

from . import main as keeper
from . import scratch, signals, stopping
from .machine import ThisMachine, bin_setting
from .server_link import ServerLink
from .signals import signal
from .snapshot_link import SnapshotLink, SnapshotThread
from .tree import ProcessTree, become_subreaper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, NoReturn

_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"


def main(heartbeat: float, silence: float) -> NoReturn:
    # The bootstrap set an alarm, in case the connection died before this source arrived.
    signal.alarm(0)
    environ = _login_environment()
    files = scratch.Scratch(scratch.new_path(environ))
    is_subreaper = become_subreaper()
    # The keeper tells the watchdog the run's id through this pipe.
    id_reader, id_writer = os.pipe()

    class RemoteMachine(ThisMachine):
        def __init__(self, **rules: Any) -> None:
            super().__init__(environ, **rules)

        def _chosen(self, provider: str, name: str) -> str:
            own = environ.get(bin_setting(provider))
            return self._expand(own) if own else super()._chosen(provider, name)

        def prepare(self, launch: Mapping[str, Any], scratch: scratch.Scratch):
            os.write(id_writer, launch["invocation_id"].encode()[:512] + b"\n")
            return super().prepare(launch, scratch)

    keepers_end, own_end = SnapshotLink.pair()
    pid = os.fork()
    if pid == 0:
        own_end.close()
        os.setsid()
        keeper.main(False, ServerLink(heartbeat, silence), RemoteMachine, keepers_end, files.path)
    os.close(id_writer)
    keepers_end.close()
    snapshots = SnapshotThread(own_end, environ)
    status = _wait_for(pid)
    snapshots.finish()
    if status:
        invocation_ids = os.read(id_reader, 65536).decode(errors="replace")
        invocation_id = invocation_ids[:-1].rpartition("\n")[2]
        stopping.stop(ProcessTree(invocation_id, None, pid, is_subreaper=is_subreaper))
        files.remove()
        if os.WIFSIGNALED(status):
            sys.exit(f"The keeper process was ended by {signals.name_of(os.WTERMSIG(status))}.")
    os._exit(1 if status else 0)


def _wait_for(pid: int) -> int:
    """Wait for the keeper and return its wait status. Stop signals are passed on to it."""
    # A handler would not do: a signal that another thread takes does not end a blocking `waitpid`.
    caught = signals.Signals()
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        for number in os.read(caught.fd, 4096):
            if number in signals.STOP_SIGNALS:
                os.kill(pid, number)
    for number in signals.STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    return ended[1]


def _login_environment() -> dict[str, str]:
    """The connection's environment, with defaults for the basic variables that it may lack."""
    environ = {"PATH": _DEFAULT_PATH}
    with contextlib.suppress(KeyError):  # A container's user may have no account.
        account = pwd.getpwuid(os.getuid())
        name = account.pw_name
        environ.update(HOME=account.pw_dir, USER=name, LOGNAME=name, SHELL=account.pw_shell)
    return {**environ, **os.environ}
