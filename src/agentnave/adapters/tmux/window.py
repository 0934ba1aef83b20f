"""One window: a tmux session of its own, whose only pane runs a keeper."""

import contextlib
import marshal
import os
import re
import shlex
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import anyio
import anyio.to_thread

from agentnave.adapters.posix.client import launch_error, launch_message, refusal_from
from agentnave.adapters.posix.installation import restart_advice
from agentnave.adapters.posix.keeper import pane, stopping
from agentnave.adapters.posix.keeper.tree import ProcessTree
from agentnave.adapters.posix.launcher import keeper_command
from agentnave.adapters.posix.python_command import python_command
from agentnave.adapters.tmux import pane_logger
from agentnave.adapters.tmux.client import Tmux, TmuxCommand, TmuxError
from agentnave.adapters.tmux.folder import LOG, PANE, SIGNALS, WindowFolder
from agentnave.adapters.tmux.viewer import Viewer
from agentnave.application.ports.launcher import LaunchSpec, Program
from agentnave.application.ports.multiplexer import Watch, WindowExit, WindowState
from agentnave.application.ports.tui import Paste, Screen, Stroke
from agentnave.domain.failure import Exit, LaunchError
from agentnave.domain.record import RunRecord
from agentnave.domain.request import Request

_COLUMNS, _ROWS = 120, 36
_KEEPER_SECONDS = 30
_LOGGER_SECONDS = 3
_LAST_WORDS_CHARS = 2000
_SIGNAL_BYTES = 1024 * 1024


def session_name(window_id: str) -> str:
    return f"agentnave-{window_id[:13]}"


@dataclass(frozen=True, slots=True)
class WindowSetup:
    """What all of a server's windows share."""

    tmux: Tmux
    server_options: tuple[str, ...]
    """The arguments that start the tmux server if it is not running."""
    viewer: Viewer
    rules: Mapping[str, Any]
    secrets: Sequence[str]


class TmuxWindow:
    def __init__(self, folder: WindowFolder, setup: WindowSetup) -> None:
        self.id = folder.path.name
        self.pane = folder.read(PANE) or None
        self.signals_path = str(folder.path / SIGNALS)
        self._folder = folder
        self._path = str(folder.path)
        self._setup = setup
        self._tmux = setup.tmux
        self._session = session_name(self.id)
        self._closing = anyio.Lock()
        self._exit: WindowExit | None = None

    @property
    def is_alive(self) -> bool:
        return self._folder.is_locked(pane.ALIVE)

    @property
    def _target(self) -> str:
        """The pane, with its session. After tmux restarts, the id alone could name another pane."""
        return f"={self._session}:.{self.pane}"

    async def run(self, program: Program, spec: LaunchSpec, request: Request) -> None:
        launch: Any = (dict(self._setup.rules), launch_message(program, spec, request.cwd, self.id))
        try:
            keeper = self._keeper_pid()
            (self._folder.path / pane.STARTED).unlink(missing_ok=True)
            pane.put(self._path, pane.LAUNCH, marshal.dumps(launch))
            if keeper:
                os.kill(keeper, signal.SIGTERM)
            else:
                await self._open(request.options.label or request.provider)
        except (OSError, TmuxError) as error:
            raise LaunchError(
                f"Could not open a tmux window: {error}.", hint=restart_advice()
            ) from None

        def is_settled() -> object:
            return pane.get(self._path, pane.STARTED) or (keeper and not self.is_alive)

        await _until(is_settled, _KEEPER_SECONDS)
        if not (started := pane.get(self._path, pane.STARTED)):
            raise LaunchError("The window's keeper did not start the CLI.", hint=restart_advice())
        if started[1]:
            raise launch_error(refusal_from(started[1]))

    async def _open(self, name: str) -> None:
        pane.put(self._path, pane_logger.SECRETS, marshal.dumps(list(self._setup.secrets)))
        target = ("-t", f"={self._session}:")
        writer = shlex.join(python_command(pane_logger.__name__, self._path, LOG))
        commands = (
            (
                *("new-session", "-d", "-P", "-F", "#{pane_id}", "-s", self._session, "-c", "/"),
                # tmux would run a `#(command)` in a name.
                *("-n", re.sub(r"[^\w -]", "_", name), "-x", str(_COLUMNS), "-y", str(_ROWS)),
                *("--", *keeper_command("pane", self._path)),
            ),
            ("set-option", *target, "destroy-unattached", "off"),
            ("set-option", "-p", *target, "remain-on-exit", "off"),
            # The command goes in an option, since `pipe-pane` would expand a `#` or `%` in a path.
            ("set-option", "-p", *target, "@agentnave-logger", writer),
            ("pipe-pane", *target, "exec #{@agentnave-logger}"),
        )
        try:
            printed = await self._tmux.run(*commands, options=self._setup.server_options)
        except TmuxError as error:
            # tmux exits when its last window closes, and it may have been exiting just now.
            if "server exited" not in str(error):
                raise
            printed = await self._tmux.run(*commands, options=self._setup.server_options)
        self.pane = printed.strip()
        pane.put(self._path, PANE, self.pane.encode())

    def close_at(self, moment: float) -> None:
        try:
            pane.put(self._path, pane.DEADLINE, marshal.dumps(moment))
        except OSError as error:
            raise LaunchError(f"Could not write in {self._path}: {error.strerror}.") from None

    async def look(self) -> Screen | None:
        printed = await self._on_pane(
            ("capture-pane", "-p", "-t", self._target),
            ("display-message", "-p", "-t", self._target, "#{cursor_flag} #{cursor_y} #T"),
        )
        if not printed:
            return None
        text, _, facts = printed.removesuffix("\n").rpartition("\n")
        is_shown, row, title = facts.split(" ", 2)
        return Screen(text, title, int(row) if is_shown == "1" else None)

    async def press(self, strokes: Sequence[Stroke]) -> None:
        # In copy mode, where a person may have left the pane, keys would go to tmux itself.
        commands: list[TmuxCommand] = [("copy-mode", "-q", "-t", self._target)]
        for stroke in strokes:
            if isinstance(stroke, Paste):
                commands += [
                    ("set-buffer", "-b", self._session, "--", stroke.text),
                    ("paste-buffer", "-p", "-d", "-b", self._session, "-t", self._target),
                ]
            else:
                commands.append(("send-keys", "-t", self._target, "--", stroke))
        await self._on_pane(*commands)

    async def _on_pane(self, *commands: TmuxCommand) -> str | None:
        if self.pane and self.is_alive:
            with contextlib.suppress(TmuxError):
                return await self._tmux.run(*commands)
        return None

    async def show(self, how: Watch) -> str:
        return await self._setup.viewer.show(self._session, how)

    def size_of(self, signals_path: str) -> int:
        try:
            return os.path.getsize(signals_path)
        except OSError:
            return 0

    def read_signals(self, signals_path: str, offset: int) -> bytes:
        try:
            with open(signals_path, "rb") as file:
                return os.pread(file.fileno(), _SIGNAL_BYTES, offset)
        except OSError:
            return b""

    def log(self) -> str:
        return self._folder.read(LOG)

    def save(self, state: WindowState) -> None:
        self._folder.save_state(state)

    def keep(self, record: RunRecord) -> None:
        self._folder.save_record(record)

    def kept(self) -> Sequence[RunRecord]:
        return self._folder.records()

    async def close(self) -> WindowExit:
        async with self._closing:
            self._exit = self._exit or await self._end_everything()
            return self._exit

    def discard(self) -> None:
        self._folder.remove()

    def _keeper_pid(self) -> int | None:
        """The keeper's pid, or None once it has exited and the pid may have been reused."""
        started = pane.get(self._path, pane.STARTED)
        return started[0] if started and self.is_alive else None

    async def _end_everything(self) -> WindowExit:
        (self._folder.path / pane.LAUNCH).unlink(missing_ok=True)
        if keeper := self._keeper_pid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(keeper, signal.SIGTERM)
            await _until(lambda: not self.is_alive, _KEEPER_SECONDS)
        report: dict[str, Any] = pane.get(self._path, pane.EXIT) or {}
        with contextlib.suppress(TmuxError):
            if self.pane:  # Keep the session: a person may have opened other panes in it.
                await self._tmux.run(("kill-pane", "-t", self._target))
        if not report:
            exit = await self._clean_up_without_keeper()
        elif report["signalled"] and not keeper:
            exit = replace(Exit(**report["exit"]), lost="The window was closed from outside.")
        else:
            exit = Exit(**report["exit"])
        if self.pane:
            await _until(lambda: (self._folder.path / pane_logger.TITLE).exists(), _LOGGER_SECONDS)
        last_words, title = self.log()[-_LAST_WORDS_CHARS:], self._folder.read(pane_logger.TITLE)
        return WindowExit(exit, report.get("has_expired", False), last_words, title)

    async def _clean_up_without_keeper(self) -> Exit:
        """Find the processes by their marker and end them, after a keeper that left no report."""
        started = pane.get(self._path, pane.STARTED)
        if not started or started[1]:
            return Exit()
        # The keeper's pid is not used, because it may be days old and reused by now.
        tree = ProcessTree(self.id, None, -1, is_subreaper=False)
        report: dict[str, Any] = await anyio.to_thread.run_sync(stopping.stop, tree)
        return replace(Exit(**report), leftovers=(), lost="The window's keeper process was killed.")


async def _until(condition: Callable[[], object], seconds: float) -> None:
    """Poll a condition. A pane's processes are tmux's children, so no signal tells us of them."""
    with anyio.move_on_after(seconds):
        while not condition():
            await anyio.sleep(0.02)
