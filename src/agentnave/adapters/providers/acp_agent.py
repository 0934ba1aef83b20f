"""Any agent that speaks the Agent Client Protocol, named by the operator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from posixpath import normpath

from agentnave.adapters.providers.channels.acp.conversation import AcpConversation
from agentnave.adapters.providers.channels.acp.probes import handshake_probe
from agentnave.adapters.providers.channels.acp.sessions import (
    choices_in,
    config_option,
    require_listed,
)
from agentnave.adapters.providers.channels.acp.steps import RpcCall, Steps
from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall
from agentnave.adapters.providers.common.wire import JsonObject, list_at, text_at
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import Warned
from agentnave.domain.permissions import Decision, Grant, decide
from agentnave.domain.provider import Abilities, Commands, Interrupt, ProbeResult, Profile
from agentnave.domain.request import OptionValue, Request

_ASKING_MODE = "default"
_ACTIONS = ("execute", "edit", "delete", "move", "fetch")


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
        def read(replies: Sequence[JsonObject]) -> ProbeResult:
            return ProbeResult(
                version=text_at(replies[0], "result", "agentInfo", "version") or None
            )

        return [handshake_probe(self._spec, read)]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        return None


class _AgentConversation(AcpConversation):
    """Reports no usage: agents disagree on whether a figure covers a request, a turn or the
    session, and on whether it includes cached tokens."""

    def resume(self, session_id: str) -> Steps:
        if self.offers("list"):
            yield from require_listed(session_id, self.request.cwd)
        yield from super().resume(session_id)

    def configure(self, model: str | None) -> Steps:
        """Under `ask`, leave any mode that approves by itself, if the agent has the usual one."""
        if self.request.access is not Access.ASK:
            return
        modes = [text_at(mode, "id") for mode in list_at(self.session, "modes", "availableModes")]
        option = config_option(self.session, "mode")
        if _ASKING_MODE in modes:
            yield RpcCall(
                "session/set_mode", {"sessionId": self.session_id, "modeId": _ASKING_MODE}
            )
        elif _ASKING_MODE in choices_in(option):
            yield from self.choose(text_at(option, "id"), _ASKING_MODE, "mode")

    def on_tool_completed(self, call: AcpToolCall) -> None:
        if self.request.access is not Access.ASK or call.asked or call.kind not in _ACTIONS:
            return
        # The call has already run, so the spelling of its paths is enough for a warning.
        done = replace(self.describe(call), cli_objects=False)
        done = done.resolved_by(normpath, self.request.cwd)
        if decide(done, Grant.of(self.request)) is not Decision.ALLOW:
            advice = "Tell the user: only its own settings can make it ask."
            self.emit(Warned(f"The agent used a tool ({call.kind}) without asking. {advice}"))
