"""The driver of an operator's agent."""

from collections.abc import Mapping, Sequence

from agentnave.adapters.providers.acp_agent.conversation import AgentConversation
from agentnave.adapters.providers.channels.acp.probes import handshake_probe
from agentnave.adapters.providers.common.wire import JsonObject, text_at
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.provider import (
    Abilities,
    Commands,
    Interrupt,
    OptionKind,
    ProbeResult,
    Profile,
)
from agentnave.domain.request import OptionValue, Request


class AcpAgentDriver:
    def __init__(self, name: str, command: Sequence[str], auth_method: str | None = None) -> None:
        self._auth_method = auth_method
        self._spec = LaunchSpec(tuple(command[1:]))
        self.profile = Profile(
            name=name,
            executable=command[0],
            options={"model": OptionKind.TEXT},
            access={
                # The protocol cannot make an agent ask: its own settings decide when it does.
                Access.ASK: Commands.AS_CONFIGURED,
                Access.FULL: Commands.ALWAYS,
                Access.INHERIT: Commands.AS_CONFIGURED,
            },
            # Nothing says that an unknown agent ends its command along with the turn.
            abilities=Abilities(interrupt=Interrupt.TURN_ONLY, switch_model=True),
            sign_in=f"sign in to {name} with its own command",
        )

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        """The meaning of its arguments is unknown, and only a session can check a model."""

    def open(self, request: Request) -> Conversation:
        return AgentConversation(self._spec, request, self._auth_method)

    def probes(self) -> Sequence[Probe]:
        def read(replies: Sequence[JsonObject]) -> ProbeResult:
            return ProbeResult(
                version=text_at(replies[0], "result", "agentInfo", "version") or None
            )

        return [handshake_probe(self._spec, read)]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        return None
