"""Runs CLIs on this machine, each under a keeper that has no other."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import anyio.to_thread

from agentnave.adapters.posix import descriptors, installation
from agentnave.adapters.posix.client import KeeperClient, LaunchMessage
from agentnave.adapters.posix.connection import Connection, ConnectionEnd
from agentnave.adapters.posix.keeper import MARKER, TITLE, scratch, signals, stopping
from agentnave.adapters.posix.keeper.executables import SYSTEM_FOLDERS
from agentnave.adapters.posix.keeper.machine import ThisMachine
from agentnave.adapters.posix.keeper.tree import ProcessTree
from agentnave.adapters.posix.machine_rules import machine_rules
from agentnave.adapters.posix.process import SupervisedProcess, Tracked
from agentnave.adapters.posix.spares import SpareKeepers
from agentnave.application.ports.launcher import LaunchSpec, Program
from agentnave.domain.failure import Exit, LaunchError

_INTERPRETER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", MARKER)
_SPARE_DELAY = 0.03
"""The spare keeper starts this long after a launch, so that the CLI gets the processor first."""
_REPLY_DELAY = 0.002
"""If the run ends sooner, the spare starts this long after it, so that the result goes first."""
_LINGER_SECONDS = 0.25
"""How long more than one keeper may wait for a launch."""


def keeper_command(module: str, *arguments: object) -> list[str]:
    """The command that calls `main(*arguments)` in a module of the keeper's package."""
    code = (
        f"import sys; sys.path.append({os.path.dirname(__file__)!a}); "
        f"from keeper.{module} import main; main(*{arguments!a})"
    )
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", code, TITLE]


class PosixLauncher(KeeperClient):
    """The `ProcessLauncher` of the local machine.

    `portable` makes Linux use the clean-up of systems that have no subreaper, so that it can be
    tested.
    """

    def __init__(
        self,
        *,
        environ: Mapping[str, str],
        binaries: Mapping[str, str] = MappingProxyType({}),
        allowed_roots: Sequence[str] = (),
        withheld: Collection[str] = (),
        portable: bool = False,
        system_folders: Sequence[str] = SYSTEM_FOLDERS,
        worktrees: str | None = None,
    ) -> None:
        super().__init__(
            machine_rules(environ, binaries, allowed_roots, withheld, system_folders, worktrees),
            SpareKeepers(_LINGER_SECONDS, kept=1),
        )
        self._machine = ThisMachine(**self._rules)
        self._portable = portable

    async def launch(
        self, program: Program, spec: LaunchSpec, cwd: str | None, invocation_id: str
    ) -> SupervisedProcess:
        process = await super().launch(program, spec, cwd, invocation_id)
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_SPARE_DELAY, self._start_spare)

        def on_exit(_: object) -> None:
            timer.cancel()
            if not any(self._spares.waiting()):
                loop.call_later(_REPLY_DELAY, self._start_spare)

        process.exit.add_done_callback(on_exit)
        return process

    def _reuse(self, connection: Connection) -> None:
        self._spares.add(connection)

    def _start_spare(self) -> None:
        if not any(self._spares.waiting()):
            # The next launch tries again, and reports the error to its caller.
            with contextlib.suppress(LaunchError):
                self._spares.add(self._start_keeper())

    async def _query(self, method: str, *arguments: object) -> Any:
        # In a thread, since a dead network mount blocks whoever touches it.
        call = getattr(self._machine, method)
        return await anyio.to_thread.run_sync(call, *arguments, abandon_on_cancel=True)

    def _start_keeper(self) -> Connection:
        env = {name: os.environ[name] for name in _INTERPRETER_VARIABLES if name in os.environ}
        try:
            return self._connect(keeper_command("main", self._portable), env, "/")
        except LaunchError as error:
            hint = self._restart_advice() or error.failure.hint
            raise LaunchError(str(error), error.failure.reason, hint) from None

    def _local_fields(self) -> LaunchMessage:
        return {
            "descriptor_limit": descriptors.original_limit(),
            "scratch_path": scratch.new_path(self._rules["environ"]),
        }

    def _start_error(self, ending: ConnectionEnd) -> LaunchError:
        return LaunchError(_describe(ending), hint=self._restart_advice())

    def _restart_advice(self) -> str | None:
        return installation.restart_advice()

    async def _clean_up_without_keeper(
        self,
        connection: Connection,
        launch: LaunchMessage,
        ending: ConnectionEnd,
        tracked: Tracked,
    ) -> Exit:
        tree = ProcessTree(launch["invocation_id"], None, connection.pid, is_subreaper=False)
        tree.known, tree.looked_at, tree.tag = tracked.known, tracked.looked_at, launch["tag"]
        files = scratch.Scratch(launch["scratch_path"])
        try:
            report: dict[str, Any] = await asyncio.to_thread(stopping.stop, tree)
        finally:
            files.remove()
        return replace(Exit(**report), leftovers=(), lost=_describe(ending))


def _describe(ending: ConnectionEnd) -> str:
    if ending.cause:
        return f"The run's keeper process {ending.cause}."
    if ending.returncode < 0:
        return f"The run's keeper process was ended by {signals.name_of(-ending.returncode)}."
    last_line = ending.last_output.rpartition("\n")[2] or f"exit code {ending.returncode}"
    return f"The run's keeper process failed ({last_line})."
