"""Implements the `ProcessLauncher` port with keepers. Local and remote launchers share this."""

import asyncio
import json
import marshal
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import anyio

from agentnave.adapters.posix import descriptors
from agentnave.adapters.posix.connection import Connection, ConnectionEnd
from agentnave.adapters.posix.keeper import Refusal, frames, process_tag
from agentnave.adapters.posix.keeper.child import could_not_start
from agentnave.adapters.posix.process import SupervisedProcess, Tracked
from agentnave.adapters.posix.spares import SpareKeepers
from agentnave.application.ports.launcher import (
    AddedWords,
    Directory,
    FilePattern,
    FolderCopy,
    LaunchSpec,
    Location,
    MergedJson,
    PrivateFile,
    Program,
    Variable,
)
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.failure import Exit, LaunchError, Reason

_LAUNCH_SECONDS = 600.0
"""How long a keeper may take to start. A cluster's scheduler may keep it waiting."""


LaunchMessage = dict[str, Any]


def launch_message(
    program: Program, spec: LaunchSpec, cwd: str | None, invocation_id: str
) -> LaunchMessage:
    """Describe a launch in the plain values that `ThisMachine.prepare` takes."""
    return {
        "provider": program.provider,
        "executable": program.executable,
        "args": [_plain(argument) for argument in spec.args],
        "env": {name: _plain(value) for name, value in spec.env.items()},
        "exits_on_eof": spec.exits_on_eof,
        "sandbox": spec.sandbox and dict(spec.sandbox_rules or _no_rules()),
        "mount_points": dict(spec.mount_points),
        "cwd": cwd,
        "invocation_id": invocation_id,
    }


def _no_rules() -> NoReturn:
    raise LaunchError("The CLI was to run with a sandbox, but none was set up.")


def _plain(value: Variable) -> str | tuple[object, ...]:
    if isinstance(value, PrivateFile):
        return "file", value.name, value.content, *value.merged_into
    if isinstance(value, MergedJson):
        return "json", json.dumps(dict(value.value))
    if isinstance(value, FolderCopy):
        return "copy", value.default_root, value.without, value.shared
    if isinstance(value, AddedWords):
        return "words", value.text
    return str(value)  # `marshal` refuses subclasses, such as a StrEnum.


def refusal_from(fields: tuple[str, str | None, bool]) -> Refusal:
    problem, hint, missing = fields
    return Refusal(problem, hint, missing=missing)


def launch_error(refusal: Refusal, where: str = "") -> LaunchError:
    reason = Reason.NOT_INSTALLED if refusal.missing else Reason.UNKNOWN
    return LaunchError(f"{where}{refusal}", reason, refusal.hint and where + refusal.hint)


class KeeperClient(ABC):
    """Starts keepers, and sends them queries and launches.

    `rules` are the arguments of the keeper's `ThisMachine`. `where` is put before each error
    message, to name a remote.
    """

    def __init__(self, rules: Mapping[str, Any], spares: SpareKeepers, where: str = "") -> None:
        self._rules = dict(rules)
        self._where = where
        self._connections: set[Connection] = set()
        self._processes: set[SupervisedProcess] = set()
        self._spares = spares
        self._is_closed = False

    async def resolve_directory(self, cwd: str, what: str = "cwd") -> Directory:
        return Directory(*await self.ask("resolve_directory", cwd, what))

    async def read_file(self, path: str, limit: int) -> bytes:
        return await self.ask("read_file", path, limit)

    async def real_path(self, path: str) -> str | None:
        return await self.ask("real_path", path)

    async def find_file(self, pattern: FilePattern) -> str | None:
        return await self.ask(
            "find_file", pattern.root_variable, pattern.default_root, pattern.glob
        )

    async def find_files(self, pattern: FilePattern) -> list[tuple[str, float]]:
        return await self.ask(
            "find_files", pattern.root_variable, pattern.default_root, pattern.glob
        )

    async def read_ends(self, path: str, size: int) -> tuple[bytes, bytes] | None:
        return await self.ask("read_ends", path, size)

    async def locate(self, program: Program) -> Location:
        path, shadowed, searched = await self.ask("locate", program.provider, program.executable)
        return Location(path, tuple(shadowed), tuple(searched))

    async def launch(
        self, program: Program, spec: LaunchSpec, cwd: str | None, invocation_id: str
    ) -> SupervisedProcess:
        launch = launch_message(program, spec, cwd, invocation_id)
        connection = await self._keeper_for(invocation_id)
        launch.update(self._local_fields(), tag=process_tag.new())
        process = SupervisedProcess(
            connection,
            clean_up=partial(self._clean_up_without_keeper, connection, launch),
            reuse=partial(self._reuse, connection),
        )
        self._processes.add(process)
        process.exit.add_done_callback(lambda _: self._processes.discard(process))
        try:
            connection.send(frames.LAUNCH, self._request(launch))
            await asyncio.wait((process.reply, process.exit), return_when=asyncio.FIRST_COMPLETED)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await process.stop()
            raise
        if not process.reply.done():
            problem = process.exit.result().lost or "The keeper exited before the launch."
            raise LaunchError(problem, hint=self._restart_advice())
        if refusal := process.reply.result()[1]:
            raise launch_error(refusal_from(refusal), self._where)
        return process

    async def aclose(self) -> None:
        """End the spare keepers and whatever still runs, and wait until they are gone."""
        self._is_closed = True
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*(process.stop() for process in self._processes))
            for connection in self._connections:
                if connection.ready.done():
                    connection.close()
                else:
                    connection.abandon("was closed with the server")
            if self._connections:
                await asyncio.wait([connection.ended for connection in self._connections])

    @abstractmethod
    async def _query(self, method: str, *arguments: object) -> Any:
        """Call a method of the keeper's `ThisMachine`. Raises its `Refusal`."""

    @abstractmethod
    def _start_keeper(self) -> Connection: ...

    @abstractmethod
    def _start_error(self, ending: ConnectionEnd) -> LaunchError:
        """The error for a connection that ended before its keeper answered."""

    @abstractmethod
    async def _clean_up_without_keeper(
        self,
        connection: Connection,
        launch: LaunchMessage,
        ending: ConnectionEnd,
        tracked: Tracked,
    ) -> Exit:
        """Deal with a keeper that ended without a report."""

    def _local_fields(self) -> LaunchMessage:
        """What a launch message has only if the keeper is on the server's machine."""
        return {}

    def _reuse(self, connection: Connection) -> None:
        """Takes back a keeper that has nothing left of its launch."""
        connection.close()

    def _restart_advice(self) -> str | None:
        """The hint for a keeper that failed to start, if replaced files can be the cause."""
        return None

    async def ask(self, method: str, *arguments: object) -> Any:
        """Call a method of the machine's `ThisMachine`. A refusal becomes `InvalidRequest`."""
        try:
            return await self._query(method, *arguments)
        except Refusal as refusal:
            raise InvalidRequest(f"{self._where}{refusal}") from None

    def _request(self, request: object) -> bytes:
        message: Any = (self._rules, request)
        return marshal.dumps(message, frames.MARSHAL_VERSION)

    def _connect(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str | None, preamble: bytes = b""
    ) -> Connection:
        if self._is_closed:
            raise LaunchError("The server is shutting down.")
        descriptors.make_room(len(self._connections))
        try:
            connection = Connection(argv, env, cwd, preamble)
        except OSError as error:
            raise launch_error(could_not_start(argv[0], error)) from None
        self._connections.add(connection)
        connection.ended.add_done_callback(lambda _: self._connections.discard(connection))
        return connection

    async def _keeper_for(self, invocation_id: str) -> Connection:
        return await self._take_keeper(_LAUNCH_SECONDS)

    async def _take_keeper(self, timeout: float) -> Connection:
        """Take a spare keeper or start a new one, and wait until it is ready."""
        connection = (not self._is_closed and self._spares.take()) or self._start_keeper()
        if not connection.ready.done():
            timer = asyncio.get_running_loop().call_later(
                timeout, connection.abandon, f"gave no answer in {timeout:.0f} s"
            )
            try:
                await asyncio.wait(
                    (connection.ready, connection.ended), return_when=asyncio.FIRST_COMPLETED
                )
            except BaseException:
                connection.abandon("was no longer wanted")
                raise
            finally:
                timer.cancel()
        if connection.ended.done():
            raise self._start_error(connection.ended.result())
        return connection
