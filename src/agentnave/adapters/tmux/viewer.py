"""Shows a window to the user, in an attached tmux client or in a new terminal emulator."""

import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence

import anyio

from agentnave.adapters.posix.keeper.executables import ExecutableSearch
from agentnave.adapters.tmux.client import Tmux, TmuxError
from agentnave.application.ports.multiplexer import CannotShow, Watch

PLACEHOLDER = "{command}"

_FAILS_WITHIN_SECONDS = 0.5
_EMULATORS = (
    ("x-terminal-emulator", "-e"),
    ("gnome-terminal", "--"),
    ("konsole", "-e"),
    ("kitty",),
    ("alacritty", "-e"),
    ("wezterm", "start", "--"),
    ("foot",),
    ("xterm", "-e"),
)
_MAC_TERMINAL = (
    *("osascript", "-e", "on run argv"),
    *("-e", 'tell application "Terminal" to do script (item 1 of argv)'),
    *("-e", "end run", f"exec {PLACEHOLDER}"),
)


def filled(template: Sequence[str], command: Sequence[str]) -> list[str]:
    """Put `command` into the template of an emulator's command line.

    A placeholder that is a whole word becomes the command's words. Inside a word, it becomes the
    command quoted for a shell. With no placeholder, the command is appended.
    """
    if not any(PLACEHOLDER in word for word in template):
        return [*template, *command]
    line = shlex.join(command)
    return [
        part
        for word in template
        for part in (command if word == PLACEHOLDER else [word.replace(PLACEHOLDER, line)])
    ]


class Viewer:
    def __init__(
        self,
        tmux: Tmux,
        template: Sequence[str] | None,
        env: Mapping[str, str],
        search: ExecutableSearch,
    ) -> None:
        self._tmux = tmux
        self._template = template
        self._env = dict(env)
        self._search = search

    async def show(self, session: str, how: Watch) -> str:
        if how is Watch.SWITCH:
            return await self._switch(session)
        return await self._open_emulator(session)

    async def _switch(self, session: str) -> str:
        try:
            listed = await self._tmux.run(
                ("list-clients", "-F", "#{client_activity} #{client_tty}")
            )
            clients = [words for line in listed.splitlines() if len(words := line.split()) == 2]
            if not clients:
                raise CannotShow(
                    "no client is attached to this tmux server (AGENTNAVE_TMUX_SOCKET picks it)."
                )
            _, latest = max(clients, key=lambda client: int(client[0]))
            await self._tmux.run(("switch-client", "-c", latest, "-t", f"={session}"))
        except TmuxError as error:
            raise CannotShow(f"tmux could not switch ({str(error)[:200]}).") from None
        return "Switched the attached tmux client to it."

    async def _open_emulator(self, session: str) -> str:
        argv = filled(self._template or self._find_emulator(), self._tmux.attach_command(session))
        try:
            # The event loop's own subprocesses end with the server, and this one must not.
            emulator = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=self._env,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotShow(f"{argv[0][:200]} could not start ({error.strerror}).") from None
        threading.Thread(target=emulator.wait, daemon=True).start()
        await anyio.sleep(_FAILS_WITHIN_SECONDS)
        if emulator.returncode:
            raise CannotShow(f"{argv[0][:200]} exited with code {emulator.returncode}.")
        return "Started a terminal emulator on it."

    def _find_emulator(self) -> Sequence[str]:
        if sys.platform == "darwin":
            return _MAC_TERMINAL
        if not (self._env.get("DISPLAY") or self._env.get("WAYLAND_DISPLAY")):
            raise CannotShow("there is no display (DISPLAY and WAYLAND_DISPLAY are not set).")
        for name, *flags in _EMULATORS:
            if path := next(self._search.copies(name), None):
                return [path, *flags]
        raise CannotShow("no terminal emulator was found; AGENTNAVE_TERMINAL names one.")
