"""Opening a grok session under an access level, and keeping it there."""

import re
from collections import Counter
from collections.abc import Generator
from dataclasses import replace

from agentnave.adapters.providers.channels.acp.conversation import AcpConversation
from agentnave.adapters.providers.channels.acp.sessions import bad_option
from agentnave.adapters.providers.channels.acp.steps import CallFailed, GiveUp, RpcCall, Steps
from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall, error_of, text_of
from agentnave.adapters.providers.channels.json_rpc import METHOD_NOT_FOUND, RequestId
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    list_at,
    object_at,
    text_at,
    value_at,
)
from agentnave.adapters.providers.grok import access as grok_access
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import Described, ToolDenied
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Decision, Grant, decide
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolCall, ToolKind

_DENIAL = re.compile(r"was not executed|^Hook denied|^Rejected: file edits|^Auto mode blocked")
_SANDBOX_DENIAL = re.compile(r"Permission denied|Read-only file system|Operation not permitted")
_NOT_ALLOWED = "That action is not allowed in this task."
_USERS_DENIAL = re.compile(
    rf"was not executed: Denied by permission policy|^Hook denied(?!: {re.escape(_NOT_ALLOWED)})"
)
_USUAL_EFFORTS = ("low", "medium", "high", "xhigh")
_CANNOT_ASK = Failure(
    Reason.CLI_MISMATCH,
    "This version of grok cannot be made to ask before a tool call, so the call was stopped.",
    hint='Ask the user to update grok. Until then, access "edit" and "ask" can only read.',
)


class GrokSession(AcpConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._profile = grok_access.profile_for(request) or request.option("agent")
        self._hooked: Counter[str] = Counter()
        """For each tool: the calls that our hook has made ask, and that the gate has not seen."""
        self._can_ask = True
        self._model = ""

    def stated_version(self) -> str:
        return text_at(self.greeting, "_meta", "agentVersion")

    def session_params(self) -> JsonObject:
        meta: JsonObject = {"agentProfile": self._profile} if self._profile else {}
        if self.request.access in CONFINED:
            meta |= {"yoloMode": False, "autoMode": False, "x.ai/hooks": grok_access.GATE}
        elif self.request.access is Access.FULL and not self.request.option("permission_mode"):
            meta["yoloMode"] = True
        # The person's own `grok --continue` passes over a session of this kind.
        return {**super().session_params(), "_meta": {**meta, "sessionKind": "headless"}}

    def resume(self, session_id: str) -> Steps:
        yield from super().resume(session_id)
        if self._profile or (yield from _agent_of(session_id)) != grok_access.OUR_AGENT:
            return
        # It remembers the profile of an earlier run, with that run's tools and limit, until it
        # is given another by name. Only a new session tells which one the user has configured.
        fresh = text_at((yield RpcCall("session/new", self.session_params())), "sessionId")
        self._profile = yield from _agent_of(fresh)
        for each in (fresh, session_id):
            yield RpcCall("session/close", {"sessionId": each})
        yield from super().resume(session_id)
        self._profile = None

    def configure(self, model: str | None) -> Steps:
        self.emit(Described(auth_source=auth_source(self.greeting)))
        # The flag alone does not enter plan mode, and a resumed session remembers being in it.
        plans = self.request.option("permission_mode") == "plan"
        if plans or self.request.session_id:
            mode = "plan" if plans else "default"
            yield RpcCall("session/set_mode", {"sessionId": self.session_id, "modeId": mode})
        if model:
            yield from self.set_model(model)
        else:
            yield from self._finish_choosing()

    def set_model(self, model: str) -> Steps:
        yield from super().set_model(model)
        yield from self._finish_choosing()

    def choose(self, config_id: str, value: str, option: str) -> Steps:
        try:
            yield from super().choose(config_id, value, option)
        except CallFailed as failed:
            if failed.error.get("code") != METHOD_NOT_FOUND:
                raise
            yield from self._choose_without_options(value, option)

    def _choose_without_options(self, value: str, option: str) -> Steps:
        """Version 1.0.5 sets a model and its effort in one call, and ignores an unknown effort."""
        models = object_at(self.session, "models")
        model = value if option == "model" else self._model or text_at(models, "currentModelId")
        params: JsonObject = {"sessionId": self.session_id, "modelId": model}
        listed = {text_at(each, "modelId"): each for each in list_at(models, "availableModels")}
        if model not in listed:
            raise GiveUp(bad_option("model", model))
        if option == "effort":
            takes_effort = value_at(listed[model], "_meta", "supportsReasoningEffort") is True
            if value not in (efforts_of(listed[model]) or (_USUAL_EFFORTS if takes_effort else ())):
                raise GiveUp(bad_option(option, value))
            params["_meta"] = {"reasoningEffort": value}
        yield RpcCall("session/set_model", params)
        self._model = model

    def _finish_choosing(self) -> Steps:
        """A model comes with its default effort, and sometimes with an agent of its own."""
        if effort := self.request.option("effort"):
            yield from self.choose("reasoning_effort", effort, "effort")
        if not self._profile:
            return
        active = yield from _agent_of(self.session_id)
        named = self.request.option("agent")
        # A plugin's agent is named with the plugin in front.
        if named and active not in (named, named.rpartition(":")[2]):
            raise GiveUp(bad_option("agent", named))
        if not named and active != grok_access.OUR_AGENT:
            problem = f"This model needs grok's {active!r} agent, which takes no limits from us."
            hint = "Choose another model, or use access inherit or full without max_turns."
            raise GiveUp(Failure(Reason.UNKNOWN, problem, hint=hint))

    def tool_name(self, update: JsonObject) -> str:
        return text_at(update, "_meta", "x.ai/tool", "name") or text_at(update, "title")

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        error = error_of(ending)
        if "Tool not found:" in error:
            return call.name in grok_access.REMOVABLE and self.request.access is not Access.FULL
        has_failed = error or count_at(ending, "rawOutput", "exit_code")
        if has_failed and self.request.option("sandbox") not in (None, "off"):
            return bool(_DENIAL.search(error) or _SANDBOX_DENIAL.search(text_of(ending)[-2000:]))
        return _DENIAL.search(error) is not None

    def is_users_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        return _USERS_DENIAL.search(error_of(ending)) is not None

    def least_access(self, call: AcpToolCall) -> Access | None:
        return super().least_access(call) or grok_access.REMOVABLE.get(call.name)

    def describe(self, call: AcpToolCall) -> ToolCall:
        described = super().describe(call)
        return replace(
            described, kind=grok_access.KINDS.get(call.name, described.kind), cli_objects=False
        )

    def grant_for(self, call: ToolCall) -> Grant:
        grant = super().grant_for(call)
        # On this channel grok ignores this mode, and asks about every edit.
        accepts_edits = self.request.option("permission_mode") == "acceptEdits"
        if accepts_edits and grant.access is Access.INHERIT and call.kind is ToolKind.EDIT:
            return replace(grant, access=Access.EDIT)
        return grant

    def exit_code_in(self, ending: JsonObject) -> int | None:
        return count_at(ending, "rawOutput", "exit_code")

    def refusal(self, reason: str | None) -> JsonObject:
        # Without a message the turn would end here, with no answer.
        return {"_meta": {"followup_message": reason or _NOT_ALLOWED}}

    def note_hooks(self, execution: JsonObject) -> None:
        for run in list_at(execution, "runs"):
            if not text_at(run, "name").startswith(f"agent:{grok_access.OUR_AGENT}:"):
                continue
            if text_at(run, "status", "status") == "success":
                self._hooked[text_at(execution, "tool_name")] += 1
                return
            if "unknown decision value" in text_at(run, "status", "error"):
                self._can_ask = False

    def forget_hooks(self) -> None:
        """A call that never reached the gate must not let a later one through."""
        self._hooked.clear()

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        match method:
            case "_x.ai/hooks/run":
                denial = self._gate(text_at(params, "toolName"))
                self.respond(request_id, denial)
                if denial and not self._can_ask:
                    self.give_up(_CANNOT_ASK)
            case "_x.ai/exit_plan_mode" if self.request.access is Access.FULL:
                self.respond(request_id, {"outcome": "approved"})
            case "_x.ai/exit_plan_mode":
                self.emit(ToolDenied("exit_plan_mode", least_access=Access.FULL))
                self.respond(request_id, {"outcome": "cancelled", "feedback": _NOT_ALLOWED})
            case "_x.ai/ask_user_question":
                self.respond(request_id, {"outcome": "cancelled"})
            case _:
                super().on_request(request_id, method, params)

    def _gate(self, tool: str) -> JsonObject:
        """Stops a call that needs a decision, unless grok is going to ask about it."""
        will_ask = self._hooked[tool] > 0
        self._hooked -= Counter([tool])
        call = ToolCall(tool, grok_access.KINDS.get(tool, ToolKind.OTHER))
        if will_ask or decide(call, Grant.of(self.request)) in (Decision.ALLOW, Decision.SANDBOX):
            return {}
        return {"decision": "deny", "systemMessage": _NOT_ALLOWED}


def _agent_of(session_id: str) -> Generator[RpcCall, JsonObject, str]:
    info = yield RpcCall("_x.ai/session/info", {"sessionId": session_id})
    return text_at(info, "result", "agentName")


def auth_source(greeting: JsonObject) -> str | None:
    return text_at(greeting, "_meta", "defaultAuthMethodId") or None


def efforts_of(model: object) -> tuple[str, ...]:
    efforts = (text_at(effort, "value") for effort in list_at(model, "_meta", "reasoningEfforts"))
    return tuple(filter(None, efforts))
