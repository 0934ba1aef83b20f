"""The `Sandbox` of a machine whose launcher cannot start one."""

from collections.abc import Mapping, Sequence

from agentnave.application.ports.sandbox import PrivatePaths, SandboxReport, SandboxSpec
from agentnave.domain.events import Event


class NoSandbox:
    async def report(self) -> SandboxReport:
        return SandboxReport(problem="this launcher has none")

    async def private_paths(self) -> PrivatePaths:
        return PrivatePaths()

    async def protected_in(self, folders: Sequence[str]) -> tuple[str, ...]:
        return ()

    def rules_for(self, spec: SandboxSpec) -> Mapping[str, object]:
        return {}

    def inside(self, command: str) -> str:
        return "exit 126"

    def events_in(self, note: bytes) -> Sequence[Event]:
        return ()
