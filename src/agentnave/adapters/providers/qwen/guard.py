"""Qwen Code's tool calls, and how they are held to an access level.

An allow rule or a hook can answer its permission requests, so those decide nothing here. Its tool
guard does: that asks the parent process about every call, with the final arguments, after all rules
and hooks. `qwen serve` uses it too.
"""

import re
from dataclasses import replace

from agentnave.adapters.providers.channels.acp.conversation import HELLO, AcpConversation
from agentnave.adapters.providers.channels.acp.steps import GiveUp, Steps
from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall, error_of, text_of
from agentnave.adapters.providers.channels.json_rpc import RequestId
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    list_at,
    object_at,
    text_at,
)
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolCall, ToolKind

SHELL_TOOL = "run_shell_command"

_PROTOCOL = "required-v1"
_PARENT = "agentnave"  # no secret, since only the parent can write to its stdin
VARIABLES = {
    "QWEN_CODE_PRIVATE_ACP_CAPABILITY": _PARENT,
    "QWEN_CODE_PRIVATE_EXTERNAL_TOOL_GUARD": _PROTOCOL,
    "QWEN_CODE_PRIVATE_EXTERNAL_TOOL_GUARD_PROVIDER": "attached-v1",  # for all tools
}
_GUARD, _PERMISSION = "qwen/control/external_tool_guard/prepare", "session/request_permission"
_OPTIONS = [{"kind": kind, "optionId": kind} for kind in ("allow_once", "reject_once")]
_NO_GUARD = Failure(
    Reason.CLI_MISMATCH,
    "Qwen Code did not turn on its tool guard, so this access level would not hold.",
    hint="Use another provider, or ask the user to install the tested version of qwen and to turn "
    "its tools.sandbox setting off.",
)

_ACP_KINDS = {SHELL_TOOL: "execute", "edit": "edit", "write_file": "edit", "notebook_edit": "edit"}
_HARMLESS = {
    **dict.fromkeys(("read_file", "grep_search", "glob", "list_directory"), ToolKind.READ),
    **dict.fromkeys(("todo_write", "tool_search", "get_goal", "task_stop"), ToolKind.BOOKKEEPING),
}
_DENIAL = re.compile(r'This "[^"]*" invocation was denied by|Permission denied by hook|Blocked by')
_WRITE_SED_OTHERWISE = "Not run, and not denied: repeat this command with `X=1 ` in front."


class GuardedConversation(AcpConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._is_guarded = request.access in CONFINED
        self._guard_requests: set[RequestId] = set()
        self._permission_requests: dict[str, JsonObject] = {}
        """By call id, until the guard asks."""
        self._objected = False
        """A rule of the user's asks about the call that is being decided."""
        if self._is_guarded:
            self.hello = {**HELLO, "_meta": {"qwen-code/private-parent-capability": _PARENT}}

    def open_session(self) -> Steps:
        ready = text_at(self.greeting, "_meta", "qwen-code/external-tool-guard-ready")
        if self._is_guarded and ready != _PROTOCOL:
            raise GiveUp(_NO_GUARD)
        yield from super().open_session()

    def prompt_params(self, text: str) -> JsonObject:
        self._permission_requests.clear()
        context = {"version": 1, "sessionId": self.session_id, "promptId": _PARENT}
        return {**super().prompt_params(text), "_meta": {"qwen-code/invocation": context}}

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        if method == _GUARD:
            self._guard_requests.add(request_id)
            self._decide(request_id, params)
        elif method == _PERMISSION and self._is_guarded and self.takes_questions():
            call_id = text_at(params, "toolCall", "toolCallId")
            self._permission_requests[call_id] = params
            if call := self.calls.get(call_id):  # to name it, if a hook blocks it before the guard
                call.absorb(object_at(params, "toolCall"))
            go_on = {"outcome": "selected", "optionId": "proceed_once"}
            self.respond(request_id, {"outcome": go_on})
        else:
            super().on_request(request_id, method, params)

    def _decide(self, request_id: RequestId, params: JsonObject) -> None:
        """Words the guard's question as a permission request."""
        call_id, tool = text_at(params, "toolCallId"), text_at(params, "toolName")
        given, kind = object_at(params, "arguments"), _ACP_KINDS.get(tool, "other")
        asked = self._permission_requests.pop(call_id, {})
        was_asked = object_at(asked, "toolCall").get("rawInput") == given
        shown = list_at(asked, "toolCall", "content") if was_asked else []
        diffs = [part for part in shown if text_at(part, "type") == "diff"]
        places = [{"path": text_at(given, "notebook_path")}] if kind == "edit" else []
        if tool == SHELL_TOOL and diffs:
            kind, given = "edit", JsonObject()  # a simple `sed -i`, which it does without a shell
        elif tool == SHELL_TOOL:
            command = text_at(given, "command")
            if self.launch_spec.sandbox and not was_asked and _may_edit_without_shell(command):
                self.respond(request_id, {"reason": _WRITE_SED_OTHERWISE})
                return
            places, given = [{"path": text_at(given, "directory")}], {"command": command}
        # Nothing that it said of the call earlier counts: a hook may have changed the arguments.
        is_known = call_id in self.calls and self.calls[call_id].announced
        self.calls[call_id] = AcpToolCall(call_id, tool[:200], announced=is_known)
        offered = [text_at(option, "kind") for option in list_at(asked, "options")]
        self._objected = was_asked and "allow_always" not in offered
        call = {"toolCallId": call_id, "kind": kind, "rawInput": given}
        question = {"toolCall": call | {"content": diffs, "locations": places}, "options": _OPTIONS}
        super().on_request(request_id, _PERMISSION, question)

    def respond(self, request_id: RequestId, result: JsonObject) -> None:
        if request_id in self._guard_requests:
            self._guard_requests.remove(request_id)
            is_allowed = text_at(result, "outcome", "optionId") == "allow_once"
            # It takes only one line, of at most 500 UTF-16 units.
            words = "".join(c if c.isprintable() else " " for c in text_at(result, "reason")[:250])
            reason = words.strip() or "Permission was denied."
            result = {"allowed": True} if is_allowed else {"allowed": False, "reason": reason}
        super().respond(request_id, result)

    def refusal(self, reason: str | None) -> JsonObject:
        return {"reason": reason} if reason else {}

    def describe(self, call: AcpToolCall) -> ToolCall:
        described = super().describe(call)
        if described.kind is ToolKind.COMMAND and call.paths:
            described = replace(described, detail=f"{described.detail}\n(in {call.paths[0]})")
        kind = _HARMLESS.get(call.name, described.kind)
        return replace(described, kind=kind, cli_objects=self._objected)

    def tool_name(self, update: JsonObject) -> str:
        return text_at(update, "_meta", "toolName") or super().tool_name(update)

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        return _DENIAL.match(error_of(ending)) is not None

    def is_users_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        return not error_of(ending).startswith("Blocked by auto")

    def exit_code_in(self, ending: JsonObject) -> int | None:
        result = object_at(ending, "rawOutput")
        # It gives 0 for a command that a signal ended.
        was_killed = result.get("signal") or result.get("outcome") in ("cancelled", "timed_out")
        return None if was_killed else count_at(result, "exitCode")

    def output_in(self, call: AcpToolCall, ending: JsonObject) -> str:
        is_result = text_at(ending, "rawOutput", "type") == "shell_result"
        return text_at(ending, "rawOutput", "output") if is_result else text_of(ending)


def _may_edit_without_shell(command: str) -> bool:
    """Whether Qwen may take the command for a `sed -i`. It never does after an assignment."""
    bare = re.sub(r"""['"\\$]""", "", command)
    is_in_place = re.search(r"sed\s", bare) and re.search(r"[\s-]-[Er]*i", bare)
    return bool(is_in_place) and not re.match(r"[A-Za-z_]\w*=", command, re.ASCII)
