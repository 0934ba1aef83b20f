"""Kimi Code's tool calls and permission requests, from ACP and the preloaded script's reports."""

import posixpath
import re
from dataclasses import replace

from agentnave.adapters.providers.channels.acp.conversation import AcpConversation
from agentnave.adapters.providers.channels.acp.tool_call import (
    ENDED,
    AcpToolCall,
    error_of,
    text_of,
)
from agentnave.adapters.providers.channels.json_rpc import RequestId
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    list_at,
    object_at,
    text_at,
)
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import Warned
from agentnave.domain.request import Request
from agentnave.domain.sandbox import is_within
from agentnave.domain.tool_call import ToolCall, ToolKind

MAIN_AGENT = "main"

_KINDS = {
    **dict.fromkeys(("Read", "ReadMediaFile", "Grep", "Glob"), ToolKind.READ),
    **dict.fromkeys(("TodoList", "SetTodoList", "select_tools"), ToolKind.BOOKKEEPING),
    **dict.fromkeys(("TaskList", "TaskOutput", "TaskStop", "WaitFor"), ToolKind.BOOKKEEPING),
    **dict.fromkeys(("Skill", "GetGoal", "CronList", "AskUserQuestion"), ToolKind.BOOKKEEPING),
    **dict.fromkeys(("Write", "Edit"), ToolKind.EDIT),
    "Bash": ToolKind.COMMAND,
}
_ACP_KINDS = {ToolKind.READ: "read", ToolKind.EDIT: "edit", ToolKind.COMMAND: "execute"}
# Its other reasons to ask, such as a command that looks dangerous, are ones that a level covers.
_OBJECTIONS = ("sensitive-file-access-ask", "user-configured-ask")
_EXIT = re.compile(
    r"(?:^Process exited with code \d+)?\n?Command failed with exit code: (\d{1,3})\.\s*\Z"
)
_DENIED_BY_SETTING = re.compile(r'Tool "[^"]+" was denied by permission rule|Plan mode is active')
_LINK_OUT = re.compile(r'".*" resolves to ".*" through a symbolic link')
_NO_LATER_TURNS = Warned(
    "It set a goal or a schedule, for which it gets no further turn. Check that the work is done."
)


class KimiTools(AcpConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._asks: list[JsonObject] = []
        """The calls about which a request is on its way. The request itself has no arguments."""
        self._objected_to: set[str] = set()
        self._vetoed: set[str] = set()
        self._folders: dict[str, str] = {}
        """By call id, where a command runs if the model has said so."""

    def on_tool_report(self, kind: str, report: JsonObject) -> None:
        if kind == "asks":
            self._asks.append(report)
        elif kind == "objects" and report.get("policy") in _OBJECTIONS:
            self._objected_to.add(_acp_id(report))
        elif kind == "vetoed":
            self._vetoed.add(_acp_id(report))
        elif kind == "task_started":
            name = text_at(report, "info", "command") or text_at(report, "info", "description")
            self.unawaited.begin(text_at(report, "info", "taskId"), name)
        elif kind == "task_ended":
            self.unawaited.end(text_at(report, "info", "taskId"))
        elif kind == "tool_started":
            call = _as_update(report, text_at(report, "name"), object_at(report, "args"))
            self.on_subagents_tool_update(call | {"status": "in_progress"})
        elif kind == "tool_ended" and _own_id(report) in self.calls:
            status = "failed" if report.get("isError") else "completed"
            content = [{"content": {"text": text_at(report, "output")}}]
            self.on_tool_update(
                {"toolCallId": _own_id(report), "status": status, "content": content}
            )

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        asked = object_at(params, "toolCall")
        if any(text_at(o, "optionId").startswith("q0_") for o in list_at(params, "options")):
            # These options are the answers to a question, so to allow would be to pick one.
            self.respond(request_id, {"outcome": {"outcome": "cancelled"}})
            self.emit(Warned(f"The agent's question got no answer: {text_of(asked)}"))
            return
        wanted = (asked.get("toolCallId"), asked.get("title"))
        for report in self._asks:
            if (_acp_id(report), report.get("toolName")) == wanted:
                self._asks.remove(report)
                asked = _as_update(report, report["toolName"], object_at(report, "toolInput"))
                self._call_in(asked).is_aside = report.get("agentId") != MAIN_AGENT
                self._folders[asked["toolCallId"]] = text_at(report, "toolInput", "cwd")
                break
        super().on_request(request_id, method, {**params, "toolCall": asked})

    def on_tool_update(self, update: JsonObject) -> None:
        call_id = text_at(update, "toolCallId")
        if update.get("status") in ENDED:
            super().on_tool_update(update)
            self._folders.pop(call_id, None)
        elif "rawInput" in update:
            super().on_tool_update(update)
        else:
            self._call_in(update)  # its arguments are still coming in

    def tool_name(self, update: JsonObject) -> str:
        # A call that was not streamed has a description as its title.
        if "rawInput" in update and update.get("sessionUpdate") == "tool_call":
            return "Bash" if update.get("kind") == "execute" else super().tool_name(update)
        return text_at(update, "title")

    def describe(self, call: AcpToolCall) -> ToolCall:
        described, cwd = super().describe(call), self.request.cwd
        if not (call.id in self._folders or described.command or described.paths):
            return described  # no report told its arguments
        kind = _KINDS.get(call.title if call.id in self._folders else call.name, ToolKind.OTHER)
        objects = call.id.rpartition("/")[2] in self._objected_to
        if folder := kind is ToolKind.COMMAND and self._folders.get(call.id):
            described = replace(described, detail=f"{described.detail} (in {folder})")
            is_elsewhere = not is_within(posixpath.normpath(posixpath.join(cwd, folder)), cwd)
            objects |= is_elsewhere and self.request.access is Access.ASK
        return replace(described, kind=kind, cli_objects=objects)

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        leads_out = call.kind == "edit" and _LINK_OUT.match(error_of(ending)) is not None
        is_final = leads_out and self.request.access is not Access.FULL
        return is_final or self.is_users_denial(call, ending)

    def is_users_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        is_vetoed = call.id.rpartition("/")[2] in self._vetoed
        return is_vetoed or (
            call.kind != "execute" and bool(_DENIED_BY_SETTING.match(error_of(ending)))
        )

    def on_tool_completed(self, call: AcpToolCall) -> None:
        if call.name in ("CreateGoal", "CronCreate"):
            self.emit(_NO_LATER_TURNS)

    def exit_code_in(self, ending: JsonObject) -> int | None:
        if ending.get("status") == "completed":
            return None if text_of(ending).startswith("task_id: ") else 0
        found = _EXIT.search(text_of(ending)[-200:])
        return int(found[1]) if found else None

    def output_in(self, call: AcpToolCall, ending: JsonObject) -> str:
        output = text_of(ending)
        if call.kind != "execute":
            return output
        return _EXIT.sub("", output).removesuffix("Command executed successfully.")

    def forget_calls(self) -> None:
        for kept in (self._asks, self._objected_to, self._vetoed, self._folders):
            kept.clear()


def _acp_id(report: JsonObject) -> str:
    return f"{count_at(report, 'turnId')}:{text_at(report, 'toolCallId')}"


def _own_id(report: JsonObject) -> str:
    """Two agents can give their calls the same id."""
    agent = text_at(report, "agentId")
    return _acp_id(report) if agent == MAIN_AGENT else f"{agent}/{_acp_id(report)}"


def _as_update(report: JsonObject, tool: str, arguments: JsonObject) -> JsonObject:
    kind = _ACP_KINDS.get(_KINDS.get(tool, ToolKind.OTHER), "other")
    path = text_at(report, "display", "path")  # as Kimi has resolved it
    update = {"toolCallId": _own_id(report), "title": tool, "kind": kind, "rawInput": arguments}
    return update | ({"locations": [{"path": path}]} if path else {})
