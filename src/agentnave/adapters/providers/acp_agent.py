"""Any agent that speaks the Agent Client Protocol, named by the operator."""

from collections.abc import Mapping, Sequence

from agentnave.adapters.providers.acp.conversation import AcpConversation, config_option
from agentnave.adapters.providers.acp.probes import handshake_probe
from agentnave.adapters.providers.acp.steps import Call, Steps
from agentnave.adapters.providers.wire import JsonObject, list_at, text_at
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.provider import Abilities, Commands, Findings, Interrupt, Profile
from agentnave.domain.request import OptionValue, Request

_ASKING_MODE = "default"


class AcpAgentDriver:
    def __init__(self, name: str, command: Sequence[str]) -> None:
        self._spec = LaunchSpec(tuple(command[1:]))
        self.profile = Profile(
            name=name,
            executable=command[0],
            options={},
            access={
                # The protocol cannot make an agent ask: its own settings decide when it does.
                Access.ASK: Commands.AS_CONFIGURED,
                Access.FULL: Commands.ALWAYS,
                Access.INHERIT: Commands.AS_CONFIGURED,
            },
            # Nothing says that an unknown agent ends its command along with the turn.
            abilities=Abilities(interrupt=Interrupt.TURN_ONLY),
            sign_in=f"sign in to {name} with its own command",
        )

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        """It has no options, and the meaning of its arguments is unknown."""

    def open(self, request: Request) -> Conversation:
        return _AgentConversation(self._spec, request)

    def probes(self) -> Sequence[Probe]:
        def read(replies: Sequence[JsonObject]) -> Findings:
            return Findings(version=text_at(replies[0], "result", "agentInfo", "version") or None)

        return [handshake_probe(self._spec, read)]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        return None


class _AgentConversation(AcpConversation):
    """Reports no usage: agents disagree on whether a figure covers a request, a turn or the
    session, and on whether it includes cached tokens."""

    _session: JsonObject

    def on_session(self, session_id: str, session: JsonObject) -> None:
        super().on_session(session_id, session)
        self._session = session

    def configure(self, model: str | None) -> Steps:
        """Under `ask`, leave any mode that approves by itself, if the agent has the usual one."""
        if self.request.access is not Access.ASK:
            return
        modes = [text_at(mode, "id") for mode in list_at(self._session, "modes", "availableModes")]
        option = config_option(self._session, "mode")
        if _ASKING_MODE in modes:
            yield Call("session/set_mode", {"sessionId": self.session_id, "modeId": _ASKING_MODE})
        elif any(text_at(choice, "value") == _ASKING_MODE for choice in list_at(option, "options")):
            yield from self.choose(text_at(option, "id"), _ASKING_MODE, "mode")
