"""A `Sandbox` that confines nothing, and says what a test tells it to."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from agentnave.adapters.fake.driver import event_in
from agentnave.adapters.providers.common.wire import parse_object
from agentnave.application.ports.sandbox import PrivatePaths, SandboxReport, SandboxSpec
from agentnave.domain.events import Event


@dataclass
class FakeSandbox:
    """Its notes are lines from `event_line`."""

    known_problem: str | None = None
    paths: PrivatePaths = field(default_factory=PrivatePaths)

    async def report(self) -> SandboxReport:
        return SandboxReport(None if self.known_problem else "fake", self.known_problem)

    async def private_paths(self) -> PrivatePaths:
        return self.paths

    async def protected_in(self, folders: Sequence[str]) -> tuple[str, ...]:
        return ()

    def rules_for(self, spec: SandboxSpec) -> Mapping[str, object]:
        return asdict(spec)

    def inside(self, command: str) -> str:
        return command

    def events_in(self, note: bytes) -> Sequence[Event]:
        event = event_in(parse_object(note) or {})
        return [event] if event else []
