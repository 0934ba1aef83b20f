"""The `Sandbox` port, for a machine whose CLIs run under keepers."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import anyio

from agentnave.adapters.posix import user_paths
from agentnave.adapters.posix.client import KeeperClient
from agentnave.adapters.posix.keeper.sandbox import NOTE_TAG
from agentnave.adapters.providers.common.sandbox import rewritten
from agentnave.application.ports.sandbox import PrivatePaths, SandboxReport, SandboxSpec
from agentnave.domain.events import CommandExited, CommandStopped, Event, Warned
from agentnave.domain.protected_paths import PROTECTED_PATHS
from agentnave.domain.sandbox import Stop
from agentnave.domain.secrets import HIDDEN_VARIABLES

_NOTE_START = f"{NOTE_TAG}\t".encode()


class KeeperSandbox:
    """`own_paths` are AgentNave's own files on that machine, which are hidden too."""

    def __init__(
        self, client: KeeperClient, own_paths: Sequence[str] = (), known_problem: str | None = None
    ) -> None:
        self._client = client
        self._lists: dict[str, Any] = {
            "protected_names": PROTECTED_PATHS,
            "protected": user_paths.PROTECTED,
            "hidden": (*user_paths.HIDDEN, *own_paths),
            "caches": user_paths.CACHES,
            "secret_names": HIDDEN_VARIABLES,
        }
        self._report = SandboxReport(problem=known_problem) if known_problem else None
        self._layers_caches = False
        self._trying = anyio.Lock()

    async def report(self) -> SandboxReport:
        async with self._trying:
            if self._report is None:
                found = await self._client.ask("try_sandbox", self._lists)
                mechanism, self._layers_caches, problem = found
                self._report = SandboxReport(mechanism, problem)
        return self._report

    async def private_paths(self) -> PrivatePaths:
        return PrivatePaths(*map(tuple, await self._client.ask("private_paths", self._lists)))

    async def protected_in(self, folders: Sequence[str]) -> tuple[str, ...]:
        rules = self.rules_for(SandboxSpec(tuple(folders), network=False, can_ask=False))
        return tuple(await self._client.ask("protected_paths", rules))

    def rules_for(self, spec: SandboxSpec) -> Mapping[str, object]:
        return {**self._lists, **asdict(spec), "layers_caches": self._layers_caches}

    def inside(self, command: str) -> str:
        return rewritten(command)

    def events_in(self, note: bytes) -> Sequence[Event]:
        if not note.startswith(_NOTE_START):
            return ()
        match note.decode(errors="replace").split("\t")[1:]:
            case ["exited", command, code, millis] if code.isdecimal() and millis.isdecimal():
                return [CommandExited(command, int(code), int(millis) / 1000)]
            case ["created", _, path]:
                advice = "It can make a tool run commands, so review it"
                return [Warned(f"A command created a protected path. {advice}: {path}")]
            case [kind, command, evidence] if kind in tuple(Stop):
                return [CommandStopped(Stop(kind), command, evidence)]
            case [_, command, cause]:
                return [CommandStopped(Stop.FAILURE, command, cause)]
            case _:
                return ()
