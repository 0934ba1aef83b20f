"""Runs CLIs on another machine, through a command prefix that carries stdio.

The carrier's command line is the prefix and fixed words. All else crosses in frames, so no
caller's text meets a remote shell.
"""

import asyncio
import os
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from agentnave.adapters.posix.client import ConnectRequest, KeeperClient, refusal_from
from agentnave.adapters.posix.connection import Connection, ConnectionEnd
from agentnave.adapters.posix.keeper import frames, signals
from agentnave.adapters.posix.process import parse_value
from agentnave.adapters.remote import bootstrap
from agentnave.adapters.remote.carrier import carrier_environment
from agentnave.domain.failure import Exit, LaunchError

_QUERY_SECONDS = 45.0
"""Less than hosts wait for a tool call."""
_LINGER_SECONDS = 5.0
"""A launch usually follows a query. No longer, as a connection may hold a cluster's allocation."""
_BEATS_IN_A_SILENCE = 6
_FAR_STOP_SECONDS = 2.0
_MOST_WORDS = 600


class RemoteLauncher(KeeperClient):
    """`environ` is for the carrier only. Of `binaries`, only bare names apply at the far end.

    A connection that is silent for `silence_seconds` counts as lost, on both sides.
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
        super().__init__(rules, f"On remote {name}: ")
        self._name = name
        self._prefix = tuple(prefix)
        self._environ = carrier_environment(environ, withheld)
        self._silence = silence_seconds
        self._heartbeat = silence_seconds / _BEATS_IN_A_SILENCE
        self._asking = asyncio.Lock()
        self._linger: asyncio.TimerHandle | None = None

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
                raise self._never_greeted(connection.ended.result())
            self._keep_for_a_moment(connection)
        value, refusal = reply.result()
        if refusal:
            raise refusal_from(refusal)
        return value

    def _keep_for_a_moment(self, connection: Connection) -> None:
        self._spare = connection
        if self._linger:
            self._linger.cancel()
        self._linger = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._drop_spare)

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.close()

    def _start_keeper(self) -> Connection:
        preamble = bootstrap.preamble(self._heartbeat, self._silence)
        try:
            connection = self._connect(
                (*self._prefix, *bootstrap.COMMAND), self._environ, None, preamble
            )
        except LaunchError as error:
            hint = error.failure.hint or self._hint()
            raise LaunchError(f"Could not reach remote {self._name}. {error}", hint=hint) from None
        connection.greeted.add_done_callback(lambda _: self._beat(connection))
        return connection

    def _beat(self, connection: Connection) -> None:
        loop = asyncio.get_running_loop()
        if connection.is_closed:
            return
        # Later than the far side gives up, so that its processes are gone when we say so.
        limit = self._silence + self._heartbeat + _FAR_STOP_SECONDS
        if not connection.is_paused and loop.time() - connection.heard_at > limit:
            connection.abandon(f"was silent for {limit:.0f} s")
            return
        connection.send(frames.HEARTBEAT)
        loop.call_later(self._heartbeat, self._beat, connection)

    def _never_greeted(self, ending: ConnectionEnd) -> LaunchError:
        message = f"Could not reach remote {self._name}: {self._describe(ending)}"
        return LaunchError(message, hint=self._hint())

    async def _salvage(
        self,
        connection: Connection,
        order: ConnectRequest,
        ending: ConnectionEnd,
        tracked: dict[int, str],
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
        words = " ".join(ending.words.split())[-_MOST_WORDS:]
        carrier = os.path.basename(self._prefix[0])
        return f"{carrier} {what}" + (f" ({words})." if words else ".")
