"""Runs CLIs on another machine, through a connection command such as `ssh`.

The command line holds only the operator's prefix and fixed arguments. Everything else is sent in
frames, so no caller's text reaches a remote shell.
"""

import asyncio
import os
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any
from weakref import WeakValueDictionary

from agentnave.adapters.posix.client import KeeperClient, LaunchMessage, refusal_from
from agentnave.adapters.posix.connection import Connection, ConnectionEnd
from agentnave.adapters.posix.keeper import frames, signals
from agentnave.adapters.posix.process import Tracked, parse_value
from agentnave.adapters.posix.spares import SpareKeepers
from agentnave.adapters.remote import bootstrap
from agentnave.adapters.remote.environment import connection_environment
from agentnave.adapters.remote.snapshots import RemoteSnapshotCalls
from agentnave.domain.failure import Exit, LaunchError

_QUERY_SECONDS = 45.0
"""How long a query may take. It is less than hosts wait for a tool call."""
_LINGER_SECONDS = 5.0
"""How long a connection stays open after a query, for the launch that usually follows.

It is short because an open connection may hold a cluster's allocation.
"""
_HEARTBEATS_PER_SILENCE = 6
_REMOTE_STOP_SECONDS = 2.0
_QUOTED_CHARS = 600


class RemoteLauncher(KeeperClient):
    """The `ProcessLauncher` of one remote machine.

    `environ` is only for the connection command. Bare names in `binaries` apply on the remote, but
    paths do not. Both sides count the connection as lost after `silence_seconds` without a byte.
    """

    def __init__(
        self,
        *,
        name: str,
        prefix: Sequence[str],
        environ: Mapping[str, str],
        binaries: Mapping[str, str] = MappingProxyType({}),
        allowed_roots: Sequence[str] = (),
        withheld: Collection[str] = (),
        silence_seconds: float = 30.0,
    ) -> None:
        rules = {
            "binaries": {key: value for key, value in binaries.items() if os.sep not in value},
            "allowed_roots": list(allowed_roots),
            "withheld": list(withheld),
        }
        super().__init__(rules, SpareKeepers(_LINGER_SECONDS, kept=0), f"On remote {name}: ")
        self._name = name
        self._prefix = tuple(prefix)
        self._environ = connection_environment(environ, withheld)
        self._silence = silence_seconds
        self._heartbeat = silence_seconds / _HEARTBEATS_PER_SILENCE
        # Read now, so that an upgrade cannot remove the source or change its protocol later.
        self._preamble = bootstrap.preamble(self._heartbeat, self._silence)
        self._asking = asyncio.Lock()
        self._of_run: WeakValueDictionary[str, Connection] = WeakValueDictionary()

    def snapshot_calls(self, run_ids: Sequence[str]) -> RemoteSnapshotCalls:
        """Uses the connection of the first of these runs that has one, for the first of them.

        Another connection might wait for an allocation, or reach another node or container.
        """
        for run_id in run_ids:
            if (connection := self._of_run.get(run_id)) and connection.is_open():
                self._of_run[run_ids[0]] = connection
                return RemoteSnapshotCalls(connection)
        return RemoteSnapshotCalls(None)

    async def _keeper_for(self, invocation_id: str) -> Connection:
        """A run's later launches use the connection that its snapshot keeps open."""
        connection = self._of_run.get(invocation_id)
        if not (connection and connection.is_open()):
            connection = self._of_run[invocation_id] = await super()._keeper_for(invocation_id)
        elif connection.has_cli:
            connection = await super()._keeper_for(invocation_id)
        return connection

    async def _query(self, method: str, *arguments: object) -> Any:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _QUERY_SECONDS
        # One at a time, so that a burst of queries shares one connection.
        async with self._asking:
            if deadline - loop.time() < 1:
                raise LaunchError(f"Remote {self._name} gave no answer in {_QUERY_SECONDS:.0f} s.")
            connection = await self._take_keeper(deadline - loop.time())
            reply: asyncio.Future[Any] = loop.create_future()

            def on_frame(kind: bytes, payload: bytes) -> None:
                if kind == frames.REPLY and not reply.done():
                    reply.set_result(parse_value(payload))

            connection.on_frame = on_frame
            connection.send(frames.QUERY, self._request((method, arguments)))
            try:
                await asyncio.wait((reply, connection.ended), return_when=asyncio.FIRST_COMPLETED)
            except BaseException:
                connection.abandon("was no longer wanted")
                raise
            if not reply.done():
                raise self._start_error(connection.ended.result())
            self._spares.add(connection)
        value, refusal = reply.result()
        if refusal:
            raise refusal_from(refusal)
        return value

    def _start_keeper(self) -> Connection:
        try:
            connection = self._connect(
                (*self._prefix, *bootstrap.COMMAND), self._environ, None, self._preamble
            )
        except LaunchError as error:
            hint = error.failure.hint or self._hint()
            raise LaunchError(f"Could not reach remote {self._name}. {error}", hint=hint) from None
        connection.ready.add_done_callback(lambda _: self._send_heartbeat(connection))
        return connection

    def _send_heartbeat(self, connection: Connection, due_at: float | None = None) -> None:
        """Send a heartbeat and schedule the next, or abandon a connection that has gone silent."""
        loop = asyncio.get_running_loop()
        if connection.is_closed:
            return
        if due_at is not None and loop.time() - due_at > self._heartbeat:
            # This server was suspended. What the keeper sent meanwhile has not been read yet.
            connection.heard_at = loop.time()
        # Give up later than the remote keeper does, so that its processes are gone by then.
        limit = self._silence + self._heartbeat + _REMOTE_STOP_SECONDS
        if not connection.is_paused and loop.time() - connection.heard_at > limit:
            connection.abandon(f"was silent for {limit:.0f} s")
            return
        connection.send(frames.HEARTBEAT)
        due_at = loop.time() + self._heartbeat
        loop.call_at(due_at, self._send_heartbeat, connection, due_at)

    def _start_error(self, ending: ConnectionEnd) -> LaunchError:
        message = f"Could not reach remote {self._name}: {self._describe(ending)}"
        return LaunchError(message, hint=self._hint())

    async def _clean_up_without_keeper(
        self,
        connection: Connection,
        launch: LaunchMessage,
        ending: ConnectionEnd,
        tracked: Tracked,
    ) -> Exit:
        return Exit(
            lost=f"The connection to remote {self._name} was lost: {self._describe(ending)}"
        )

    def _hint(self) -> str:
        setting = f"AGENTNAVE_REMOTE_{self._name.upper()}"
        return f"Check that the command in {setting} can run python3 there without asking anything."

    def _describe(self, ending: ConnectionEnd) -> str:
        if ending.cause:
            what = ending.cause
        elif ending.returncode < 0:
            what = f"was ended by {signals.name_of(-ending.returncode)}"
        else:
            what = f"exited with code {ending.returncode}"
        last_output = " ".join(ending.last_output.split())[-_QUOTED_CHARS:]
        command = os.path.basename(self._prefix[0])
        return f"{command} {what}" + (f" ({last_output})." if last_output else ".")
