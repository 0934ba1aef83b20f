"""Creates and finds windows, on one tmux server and in one private folder."""

import hashlib
import os
import stat
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentnave.adapters.posix.keeper import environment, pane, scratch
from agentnave.adapters.posix.keeper.executables import ExecutableSearch
from agentnave.adapters.tmux.client import Tmux
from agentnave.adapters.tmux.folder import LOG, WindowFolder
from agentnave.adapters.tmux.viewer import Viewer
from agentnave.adapters.tmux.window import TmuxWindow, WindowSetup, session_name
from agentnave.application.ports.multiplexer import Address, Window, WindowState
from agentnave.domain.errors import RequestError
from agentnave.domain.failure import LaunchError
from agentnave.domain.limits import DAY_SECONDS

_UNCLAIMED_SECONDS = 7 * DAY_SECONDS
"""How long a dead window's files are kept, so that a later server can give its result."""


class TmuxMultiplexer:
    def __init__(
        self,
        rules: Mapping[str, Any],
        *,
        socket: str | None,
        emulator: Sequence[str] | None,
        secrets: Sequence[str],
        is_nested: bool,
    ) -> None:
        """`rules` are the arguments of a keeper's `ThisMachine`.

        `socket` is the path or name of a tmux socket. None selects AgentNave's private tmux server.
        """
        environ: Mapping[str, str] = rules["environ"]
        temporary = Path(scratch.new_path(environ)).parent
        self._root = temporary / f"agentnave-tmux-{os.getuid()}"
        if is_nested:
            # A nested server starts its own tmux. That tmux descends from the outer run's keeper,
            # so it counts towards the depth and ends with the outer run.
            socket, private = None, f"s{os.getpid()}"
        else:
            private = "s"
        flags = _socket_flags(socket or str(self._root / private))
        # The same name is a different socket under a different TMUX_TMPDIR.
        identity = [*flags, environ.get("TMUX_TMPDIR", "") if flags[0] == "-L" else ""]
        self._windows = self._root / hashlib.sha256(ascii(identity).encode()).hexdigest()[:8]

        env = environment.inherited(environ, [*rules["withheld"], "TMUX", "TMUX_PANE"])
        search = ExecutableSearch(environ, rules["system_folders"])
        self._tmux = tmux = Tmux(flags, env, search)
        options = (*(() if socket else ("-f", os.devnull)), "start-server", ";")
        viewer = Viewer(tmux, emulator, env, search)
        self._setup = WindowSetup(tmux, options, viewer, rules, secrets)
        self._held: set[str] = set()

    def check(self) -> None:
        if problem := self._tmux.problem():
            raise RequestError(
                f"Terminal runs {problem}. Use start_agent, or ask the user "
                "to install it (`apt install tmux`, `brew install tmux`) and then retry."
            )

    def address(self, window_id: str) -> Address:
        session = session_name(window_id)
        return Address(
            self._tmux.attach_line(session),
            self._tmux.attach_line(session, "-r"),
            str(self._windows / window_id / LOG),
        )

    def create(self, window_id: str) -> Window:
        folder = WindowFolder(self._windows / window_id)
        try:
            self._root.mkdir(0o700, exist_ok=True)
            if not self._root_is_private():
                raise LaunchError(
                    f"{self._root} is not a folder of this user's alone.",
                    hint="Ask the user to remove it, or to point TMPDIR elsewhere.",
                )
            self._windows.mkdir(0o700, exist_ok=True)
            folder.make()
        except OSError as error:
            folder.remove()
            raise LaunchError(f"Could not write in {self._root}: {error.strerror}.") from None
        self._held.add(window_id)
        self._sweep_abandoned()
        return TmuxWindow(folder, self._setup)

    def others(self) -> Sequence[tuple[str, WindowState]]:
        found: list[tuple[str, WindowState]] = []
        with suppress(OSError):
            names = set(os.listdir(self._windows)) if self._root_is_private() else set[str]()
            self._held &= names
            for folder in (WindowFolder(self._windows / name) for name in names - self._held):
                if state := folder.state():
                    found.append((folder.path.name, state))
        return sorted(found, key=lambda entry: entry[1].turn.started_at)

    def claim(self, window_id: str) -> tuple[Window, WindowState] | None:
        folder = WindowFolder(self._windows / window_id)
        if not (state := folder.take() and folder.state()):
            folder.release()
            return None
        self._held.add(window_id)
        return TmuxWindow(folder, self._setup), state

    def _sweep_abandoned(self) -> None:
        """Remove the files of old, dead windows.

        This covers every socket, because some are never used again, such as a nested server's.
        """
        with suppress(OSError):
            for folder in map(WindowFolder, list(self._root.glob("*/*"))):
                is_old = time.time() - folder.path.stat().st_mtime > _UNCLAIMED_SECONDS
                if is_old and not folder.is_locked(pane.ALIVE) and folder.take():
                    folder.remove()

    def _root_is_private(self) -> bool:
        """Whether only this user can use the root folder.

        Its name can be guessed, and whoever can write in it can make a keeper run any command.
        """
        facts = self._root.lstat()
        is_ours = stat.S_ISDIR(facts.st_mode) and facts.st_uid == os.getuid()
        return is_ours and not facts.st_mode & 0o077


def _socket_flags(socket: str) -> tuple[str, str]:
    return ("-S", os.path.abspath(socket)) if os.sep in socket else ("-L", socket)
