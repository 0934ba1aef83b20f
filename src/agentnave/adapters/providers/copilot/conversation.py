"""Copilot's session and tool calls."""

import re
from dataclasses import replace

from agentnave.adapters.providers.channels.acp.conversation import AcpStage
from agentnave.adapters.providers.channels.acp.sessions import config_option, require_listed
from agentnave.adapters.providers.channels.acp.steps import GiveUp, RpcCall, Steps
from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall, text_of
from agentnave.adapters.providers.channels.json_rpc import RequestId
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import JsonObject, count_at, list_at, text_at
from agentnave.adapters.providers.copilot.access import ASKING_MODE, failure_for_hooks
from agentnave.adapters.providers.copilot.replies import CopilotReplies
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Grant, least_access
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths

_MOST_REFUSALS = 20
_GO_ON = "That call was refused.{} Go on without it, or say what you need. The task is unchanged."
_NOT_OFFERED = re.compile(r"Tool '.*' does not exist\.")
_EXIT_LINE = re.compile(r"\n?<shellId: \S+ completed with exit code (\d{1,3})>\Z")
_RAN_UNASKED = Failure(
    Reason.PERMISSION_DENIED,
    "Copilot ran a tool without asking, so the access level did not hold. The run was stopped.",
    hint="Check what changed, and tell the user; an organisation's allow rule can cause this.",
)


class CopilotConversation(CopilotReplies):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._command_output = ""
        self._asked_paths: tuple[str, ...] = ()
        self._reason = ""
        self._refusals = 0

    def resume(self, session_id: str) -> Steps:
        yield from require_listed(session_id, self.request.cwd)
        yield from super().resume(session_id)

    def configure(self, model: str | None) -> Steps:
        if self.request.access in CONFINED:
            # A resumed session has the mode and the switch with which it ended.
            if text_at(config_option(self.session, "mode"), "currentValue") != ASKING_MODE:
                yield from self.choose("mode", ASKING_MODE, "mode")
            if config_option(self.session, "allow_all"):
                yield from self.choose("allow_all", "off", "allow_all")
        # At `read_only` it has no tool that edits, and no approval takes a command out.
        if self.request.access in (Access.EDIT, Access.ASK):
            self._command_output = ""
            command = [{"type": "text", "text": "/env"}]
            yield RpcCall("session/prompt", {"sessionId": self.session_id, "prompt": command})
            if failure := failure_for_hooks(self._command_output):
                raise GiveUp(failure)
        yield from super().configure(model)

    def on_notification(self, method: str, params: JsonObject) -> None:
        if self.stage is not AcpStage.PREPARING:
            super().on_notification(method, params)
        elif "**Hooks**" in (text := text_at(params, "update", "content", "text")):
            self._command_output = text

    # Tool calls

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        self._asked_paths = _paths_asked_about(params)
        super().on_request(request_id, method, params)

    def describe(self, call: AcpToolCall) -> ToolCall:
        described = replace(super().describe(call), cli_objects=False)
        if call.kind == "read":
            # Before an edit outside `cwd` it asks this too, and then about the edit itself.
            return replace(described, kind=ToolKind.READ)
        if call.kind == "edit" and call.asked:
            paths = self._asked_paths
            detail = "\n".join(paths) or described.detail
            return replace(described, paths=spelt_paths(paths), detail=detail)
        return described

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        is_withheld = self.request.access in CONFINED and call.kind in ("edit", "execute", "fetch")
        is_missing = _NOT_OFFERED.fullmatch(text_at(ending, "rawOutput", "message"))
        return self.is_users_denial(call, ending) or bool(is_withheld and is_missing)

    def is_users_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        return text_at(ending, "rawOutput", "code") == "denied"

    def least_access(self, call: AcpToolCall) -> Access | None:
        return least_access(self.describe(call), Grant.of(self.request))

    def on_tool_completed(self, call: AcpToolCall) -> None:
        access = self.request.access
        must_ask = call.kind == "edit" or (call.kind == "execute" and access is Access.ASK)
        if access in CONFINED and must_ask and not call.asked:
            self.give_up(_RAN_UNASKED)

    def exit_code_in(self, ending: JsonObject) -> int | None:
        if parts := list_at(ending, "rawOutput", "contents"):
            return count_at(parts[-1], "exitCode")
        line = _EXIT_LINE.search(text_of(ending))  # 1.0.88 states it only there
        return int(line[1]) if line else None

    def output_in(self, call: AcpToolCall, ending: JsonObject) -> str:
        return _EXIT_LINE.sub("", text_of(ending)) or text_at(ending, "rawOutput", "message")

    # Copilot ends its turn at a refusal, before the model has heard of it. So it is prompted again.

    def refusal(self, reason: str | None) -> JsonObject:
        self._reason = f" The reason: {reason}\n" if reason else self._reason
        self.awaits_prompt = True
        return {}

    def on_prompt_result(self, result: JsonObject) -> None:
        is_halted = self.awaits_prompt and text_at(result, "stopReason") == "end_turn"
        if is_halted and not self.interrupted and self._refusals < _MOST_REFUSALS:
            self._refusals += 1
            text, self._reason, self.awaits_prompt = _GO_ON.format(self._reason), "", False
            self._prompt(text)
        else:
            super().on_prompt_result(result)

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        self._reason, self._refusals = "", 0
        super().end_turn(failure, structured)


def _paths_asked_about(request: JsonObject) -> tuple[str, ...]:
    """The files that an edit changes. For a move, only the head of the diff names the source."""
    target = text_at(request, "toolCall", "rawInput", "fileName")
    diff = text_at(request, "toolCall", "rawInput", "diff")
    if head := re.match(rf"\ndiff --git a(/.*) b{re.escape(target)}\n", diff):
        return tuple(dict.fromkeys((head[1], target)))
    is_move = text_at(request, "toolCall", "title").startswith("Move")
    return () if is_move or not target else (target,)
