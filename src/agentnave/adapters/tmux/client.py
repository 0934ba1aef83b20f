"""Runs tmux commands on one socket. No caller's text is ever read as tmux syntax."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from functools import partial

import anyio.to_thread

from agentnave.adapters.posix.keeper.executables import ExecutableSearch

TmuxCommand = Sequence[str]

_TIMEOUT_SECONDS = 20
_VERSION_SECONDS = 5
_OLDEST = (3, 1)
"""The first in which `source-file` reads stdin."""


class TmuxError(Exception):
    pass


def quoted(word: str) -> str:
    """Quote text as one word of tmux's command language, so that nothing in it is expanded."""
    plain = (
        chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}"
        for byte in os.fsencode(word)
    )
    return f'"{"".join(plain)}"'


class Tmux:
    def __init__(
        self, socket: Sequence[str], env: Mapping[str, str], search: ExecutableSearch
    ) -> None:
        """`socket` holds the flags that select the tmux server. A new server gets `env`."""
        self._socket = tuple(socket)
        self._env = dict(env)
        self._search = search
        self._executable: str | None = None
        self._is_usable = False

    @property
    def executable(self) -> str | None:
        self._executable = self._executable or next(self._search.copies("tmux"), None)
        return self._executable

    def problem(self) -> str | None:
        """Why windows cannot be opened, worded to follow "Terminal runs". None if they can."""
        if self._is_usable:
            return None
        if (path := self.executable) is None:
            return "need tmux, which was not found"
        self._executable = None  # The user may install another before the next call.
        try:
            printed = subprocess.check_output(
                [path, "-V"],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=self._env,
                timeout=_VERSION_SECONDS,
            )
        except (OSError, subprocess.SubprocessError):
            return f"need tmux, and `{path} -V` failed"
        # A build from source may give no number, and is then newer than any release.
        found = re.match(r"tmux (?:next-)?((\d+)\.(\d+)\w*)", printed.decode(errors="replace"))
        if found and (int(found[2]), int(found[3])) < _OLDEST:
            return f"need tmux {_OLDEST[0]}.{_OLDEST[1]} or later, and {path} is {found[1]}"
        self._executable, self._is_usable = path, True
        return None

    def attach_command(self, session: str, *flags: str) -> list[str]:
        return [self.executable or "tmux", *self._socket, "attach", *flags, "-t", session]

    def attach_line(self, session: str, *flags: str) -> str:
        return shlex.join(self.attach_command(session, *flags))

    async def run(self, *commands: TmuxCommand, options: Sequence[str] = ()) -> str:
        """Run the commands in one tmux call, and return their output. A failure skips the rest.

        They are sent on stdin. On a command line, a `;` at the end of a word would end the command,
        and long text would not fit.
        """
        script = " ; ".join(" ".join(map(quoted, command)) for command in commands)
        argv = [self.executable or "tmux", "-u", *self._socket, *options, "source-file", "-"]
        call = partial(
            subprocess.run,
            argv,
            input=f"{script}\n".encode(),
            capture_output=True,
            cwd="/",
            env=self._env,
            timeout=_TIMEOUT_SECONDS,
            start_new_session=True,
        )
        try:
            # A cancelled caller waits for the thread, so tmux never gets half a script.
            done = await anyio.to_thread.run_sync(call)
        except OSError as error:
            raise TmuxError(error.strerror) from None
        except subprocess.TimeoutExpired:
            raise TmuxError("it gave no answer") from None
        if done.returncode:
            raise TmuxError(done.stderr.decode(errors="replace").strip() or "it failed")
        return done.stdout.decode(errors="replace")
