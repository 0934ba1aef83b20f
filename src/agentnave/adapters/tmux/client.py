"""Running tmux commands on one socket. No caller's text is ever read as tmux syntax."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence

import anyio

from agentnave.adapters.posix.keeper.executables import Search

Command = Sequence[str]

_PATIENCE_SECONDS = 20


class TmuxError(Exception):
    pass


def quoted(word: str) -> str:
    """As one word of tmux's command language, in which nothing is expanded."""
    plain = (
        chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}"
        for byte in os.fsencode(word)
    )
    return f'"{"".join(plain)}"'


class Tmux:
    def __init__(self, socket: Sequence[str], env: Mapping[str, str], search: Search) -> None:
        """`socket` are the flags that select the server; `env` is what a new server is given."""
        self._socket = tuple(socket)
        self._env = dict(env)
        self._search = search
        self._executable: str | None = None

    @property
    def executable(self) -> str | None:
        self._executable = self._executable or next(self._search.copies("tmux"), None)
        return self._executable

    def attach_command(self, session: str, *flags: str) -> list[str]:
        return [self.executable or "tmux", *self._socket, "attach", *flags, "-t", session]

    def attach_line(self, session: str, *flags: str) -> str:
        return shlex.join(self.attach_command(session, *flags))

    async def run(self, *commands: Command, options: Sequence[str] = ()) -> str:
        """Their output. They run in one go, and the first that fails ends the rest.

        On a command line, a word's last `;` would end the command, and long text would not fit.
        """
        script = " ; ".join(" ".join(map(quoted, command)) for command in commands)
        argv = [self.executable or "tmux", "-u", *self._socket, *options, "source-file", "-"]
        try:
            with anyio.fail_after(_PATIENCE_SECONDS):
                done = await anyio.run_process(
                    argv,
                    input=f"{script}\n".encode(),
                    stderr=subprocess.PIPE,
                    check=False,
                    cwd="/",
                    env=self._env,
                    start_new_session=True,
                )
        except OSError as error:
            raise TmuxError(error.strerror or "it gave no answer") from None
        if done.returncode:
            raise TmuxError(done.stderr.decode(errors="replace").strip() or "it failed")
        return done.stdout.decode(errors="replace")
