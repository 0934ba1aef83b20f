"""A session with an agent that has no driver of its own."""

import re
from dataclasses import replace
from posixpath import normpath

from agentnave.adapters.providers.channels.acp.notices import ConversationWithNotices
from agentnave.adapters.providers.channels.acp.sessions import (
    config_option,
    current_model,
    entries_in,
    require_listed,
)
from agentnave.adapters.providers.channels.acp.steps import CallFailed, GiveUp, RpcCall, Steps
from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall
from agentnave.adapters.providers.channels.acp.usage import Covers, TurnMeter, spent, tokens_in
from agentnave.adapters.providers.channels.json_rpc import METHOD_NOT_FOUND
from agentnave.adapters.providers.common.wire import JsonObject, list_at, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import Described, Warned
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Decision, Grant, decide
from agentnave.domain.request import Request

_ACTIONS = ("execute", "edit", "delete", "move", "fetch")
# In some agents the mode `ask` means "answer questions, and change nothing".
_ABOUT_APPROVAL = re.compile(r"approv|permission|confirm", re.IGNORECASE)
_NO_CHOICE_OF_MODEL = Failure(
    Reason.MODEL_NOT_FOUND,
    "This agent offers no way to choose a model.",
    hint="Omit model, or ask the user to put one on the agent's command line.",
)

# What the protocol leaves open, by the name that an agent gives in its greeting.
_USAGE_COVERS = {
    "Copilot": Covers.SESSION,
    "@mistralai/mistral-vibe": Covers.SESSION,
    "Kilo": Covers.LAST_REQUEST,
}
_COUNTS_IN_CHUNKS = ("qwen-code",)
_LABELS_ITS_NOTICES = ("Copilot",)


class AgentConversation(ConversationWithNotices):
    def __init__(self, launch_spec: LaunchSpec, request: Request, auth_method: str | None) -> None:
        super().__init__(launch_spec, request)
        self._auth_method = auth_method
        self._name = ""
        self._meter = TurnMeter(Covers.UNKNOWN, resumed=True)
        self._used_tools = False
        self._turns_usage: JsonObject = {}

    # The handshake

    def open_session(self) -> Steps:
        self._name = text_at(self.greeting, "agentInfo", "name")
        covers = _USAGE_COVERS.get(self._name, Covers.UNKNOWN)
        self._meter = TurnMeter(covers, resumed=bool(self.request.session_id))
        # Never unasked: it can open a browser, or replace the user's stored sign-in.
        if self._auth_method:
            yield RpcCall("authenticate", {"methodId": self._auth_method})
        yield from super().open_session()

    def failure_in(self, error: JsonObject) -> Failure:
        failure = super().failure_in(error)
        if failure.reason is not Reason.NOT_SIGNED_IN or self.session_id or failure.hint:
            return failure
        offered = [object_at(method) for method in list_at(self.greeting, "authMethods")]
        methods = [text_at(m, "id")[:60] for m in offered[:8] if m.get("type") != "terminal"]
        if not methods:
            return failure
        name = self.request.provider
        hint = (
            f"Ask the user to sign in to {name} with its own command. If they have, it may need "
            f"AGENTNAVE_AUTH_{name.upper()} set to one of: {', '.join(methods)}."
        )
        return replace(failure, hint=hint)

    def resume(self, session_id: str) -> Steps:
        if self.offers("list"):
            yield from require_listed(session_id, self.request.cwd)
        yield from super().resume(session_id)

    def configure(self, model: str | None) -> Steps:
        yield from super().configure(model)
        if self.request.access is not Access.ASK:
            return
        option = config_option(self.session, "mode")
        if mode := _asking_mode(entries_in(option), "value"):
            yield from self.choose(text_at(option, "id"), mode, "mode")
        elif mode := _asking_mode(list_at(self.session, "modes", "availableModes"), "id"):
            yield RpcCall("session/set_mode", {"sessionId": self.session_id, "modeId": mode})

    def set_model(self, model: str) -> Steps:
        if config_option(self.session, "model"):
            yield from super().set_model(model)
            return
        try:
            yield RpcCall("session/set_model", {"sessionId": self.session_id, "modelId": model})
        except CallFailed as failed:
            if failed.error.get("code") != METHOD_NOT_FOUND:
                raise
            raise GiveUp(_NO_CHOICE_OF_MODEL) from None
        self.emit(Described(model=model))

    # The turn

    def on_update(self, kind: str, update: JsonObject) -> None:
        if kind in ("tool_call", "tool_call_update"):
            self._used_tools = True
        elif kind == "config_option_update" and (model := current_model(update)):
            self.emit(Described(model=model))
        elif self._name in _COUNTS_IN_CHUNKS and (usage := object_at(update, "_meta", "usage")):
            self.emit(spent(tokens_in(usage)))
        super().on_update(kind, update)

    def labels_its_notices(self) -> bool:
        return self._name in _LABELS_ITS_NOTICES

    def has_model_answered(self, result: JsonObject) -> bool:
        share = self._meter.share_of(object_at(result, "usage"), used_tools=self._used_tools)
        return bool(share and share.output_tokens) and not self._used_tools

    def on_prompt_result(self, result: JsonObject) -> None:
        self._turns_usage = object_at(result, "usage")
        super().on_prompt_result(result)

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        if self._name not in _COUNTS_IN_CHUNKS and self.is_prompted:
            self.emit(self._meter.close_turn(self._turns_usage, used_tools=self._used_tools))
        self._turns_usage, self._used_tools = {}, False
        super().end_turn(failure, structured)

    def on_tool_completed(self, call: AcpToolCall) -> None:
        if self.request.access is not Access.ASK or call.asked or call.kind not in _ACTIONS:
            return
        # The call has already run, so the spelling of its paths is enough for a warning.
        done = replace(self.describe(call), cli_objects=False)
        done = done.resolved_by(normpath, self.request.cwd)
        if decide(done, Grant.of(self.request)) is not Decision.ALLOW:
            advice = "Tell the user: only its own settings can make it ask."
            self.emit(Warned(f"The agent used a tool ({call.kind}) without asking. {advice}"))


def _asking_mode(modes: list[object], id_field: str) -> str | None:
    """The mode in which the agent asks before it acts, if it has a recognisable one."""
    described = {text_at(mode, id_field): text_at(mode, "description") for mode in modes}
    if "default" in described:
        return "default"
    return "ask" if _ABOUT_APPROVAL.search(described.get("ask", "")) else None
