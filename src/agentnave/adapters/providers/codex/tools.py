"""Codex's tool calls: which have started, which wait for approval, and which were refused."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from agentnave.adapters.providers.channels.json_rpc import JsonRpcConversation, RequestId
from agentnave.adapters.providers.codex.protection import patch_warnings
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    list_at,
    object_at,
    text_at,
    value_at,
)
from agentnave.domain.access import Access
from agentnave.domain.events import (
    ToolDenied,
    ToolEnded,
    ToolStarted,
    Warned,
)
from agentnave.domain.permissions import Decision, Grant
from agentnave.domain.request import Request
from agentnave.domain.text import one_line
from agentnave.domain.tool_call import ToolCall, ToolKind

_SHELL, _PATCH = "exec_command", "apply_patch"

# A command that the sandbox stops at once, or a call that policy refuses, gives no item at all.
# Codex's log is the only place that tells of it.
LOG_FILTER = "error,codex_sandboxing::violation=warn"
_LOGGED_REFUSAL = re.compile(
    rb"sandbox violation: resource=(?:network|.{0,60}=(?:read_only_file|operation_not_permitted))"
    rb"|approval policy is \w+; reject command"
    rb'|CreateProcess \{ message: "Rejected\('
    rb"|(?P<patch>patch rejected)"
)
_LOG_LINE_BYTES = 4096
REFUSED_WRITE = re.compile(r"(?:: |\] )read-only file system(?::|,|$)", re.I | re.M)
_REFUSED_BY_SEATBELT = re.compile(r"(?:: |\] )operation not permitted(?::|,|$)", re.I | re.M)
_OUTPUT_TAIL_CHARS = 8000


@dataclass(frozen=True, slots=True)
class _Approval:
    call: ToolCall
    yes: JsonObject
    no: JsonObject


class ToolWatch:
    def __init__(self, channel: JsonRpcConversation, request: Request) -> None:
        self._channel = channel
        self._request = request
        self._running: dict[str, ToolStarted] = {}
        self._rpc_ids: dict[str, RequestId] = {}
        """Codex's own id for each of our open requests."""
        self._approved_items: set[str] = set()
        self._holds_refusals = False
        self._refused: list[str] = []
        self._open_log_line = b""
        self.is_sandboxed = True

    def begin_turn(self) -> None:
        # At these levels the model may still get approval for what the sandbox refused.
        self._holds_refusals = self._request.access in (Access.ASK, Access.INHERIT)

    def end_turn(self, *, is_complete: bool) -> None:
        self._holds_refusals = False
        for tool in self._refused:
            self._channel.emit(ToolDenied(tool))
        for call in self._running.values():
            if is_complete and call.tool == _SHELL:
                command = one_line(call.detail, 200)
                self._channel.emit(Warned(f"Still running when the turn ended: {command}"))
        self._refused.clear()
        self._running.clear()
        self._rpc_ids.clear()
        self._approved_items.clear()
        self._channel.approvals.clear()

    def note_approval(self) -> None:
        self._refused.clear()

    def on_started(self, item: JsonObject) -> None:
        call, item_id = call_in(item), text_at(item, "id")
        if call and item_id not in self._running:
            self._running[item_id] = call
            self._channel.emit(call)

    def on_completed(self, item: JsonObject) -> None:
        call = self._running.pop(text_at(item, "id"), None) or call_in(item)
        if call is None:
            return
        status = text_at(item, "status")
        if status == "declined" or "requires approval" in text_at(item, "error", "message"):
            self._channel.emit(ToolDenied(call.tool))
            return
        self._channel.emit(_ending_of(call, item))
        if call.tool == _PATCH and status == "completed":
            self._check_patch(item)
        if self.is_sandboxed:
            output = text_at(item, "aggregatedOutput")[-_OUTPUT_TAIL_CHARS:]
            has_failed = status == "failed"
            if REFUSED_WRITE.search(output) or (has_failed and _REFUSED_BY_SEATBELT.search(output)):
                self._note_refusal(call.tool)

    def _check_patch(self, item: JsonObject) -> None:
        if text_at(item, "id") not in self._approved_items:
            paths = [path for move in _moves_in(item) for path in move]
            for warning in patch_warnings(paths, self._request):
                self._channel.emit(warning)

    def on_stderr(self, chunk: bytes) -> None:
        *lines, rest = (self._open_log_line + chunk).split(b"\n")
        self._open_log_line = rest[:_LOG_LINE_BYTES]
        for line in lines:
            if refusal := _LOGGED_REFUSAL.search(line, 0, _LOG_LINE_BYTES):
                self._note_refusal(_PATCH if refusal["patch"] else _SHELL)

    def _note_refusal(self, tool: str) -> None:
        if not self._holds_refusals:
            self._channel.emit(ToolDenied(tool))
        elif tool not in self._refused:
            self._refused.append(tool)

    def on_request(self, rpc_id: RequestId, method: str, params: JsonObject) -> None:
        # Each process counts from 0, and a stale answer must not fit a later process's request.
        key = f"{text_at(params, 'turnId')[-8:]}-{rpc_id}"
        channel = self._channel
        if approval := self._approval_in(method, params):
            self._rpc_ids[key] = rpc_id
            settle = partial(self._settle, key, rpc_id, approval, text_at(params, "itemId"))
            call = replace(approval.call, cli_objects=True)  # it asks only to leave its sandbox
            channel.approvals.submit(key, call, Grant.of(self._request), settle)
        elif method == "item/tool/requestUserInput":
            channel.respond(rpc_id, {"answers": {}})
            questions = " ".join(text_at(one, "question") for one in list_at(params, "questions"))
            channel.emit(Warned(f"A question went unanswered: {one_line(questions, 300)}"))
        elif method == "mcpServer/elicitation/request":
            channel.respond(rpc_id, {"action": "decline"})
            server = text_at(params, "serverName")
            channel.emit(Warned(f"The MCP server {server} asked for input, and was declined."))
        else:
            channel.reject(rpc_id)

    def _settle(
        self,
        key: str,
        rpc_id: RequestId,
        approval: _Approval,
        item_id: str,
        decision: Decision,
        _reason: str | None,
    ) -> None:
        self._rpc_ids.pop(key, None)
        if decision is Decision.ALLOW:
            self._channel.respond(rpc_id, approval.yes)
            self._approved_items.add(item_id)
            self.note_approval()
        else:
            self._channel.respond(rpc_id, approval.no)
            self._channel.emit(ToolDenied(approval.call.tool))

    def on_resolved(self, rpc_id: object) -> None:
        for key in [key for key, asked_id in self._rpc_ids.items() if asked_id == rpc_id]:
            del self._rpc_ids[key]
            self._channel.approvals.withdraw(key)

    def _approval_in(self, method: str, params: JsonObject) -> _Approval | None:
        once, declined = {"decision": "accept"}, {"decision": "decline"}
        match method:
            case "item/commandExecution/requestApproval":
                command = ToolCall(_SHELL, ToolKind.COMMAND, self._command_to_approve(params))
                return _Approval(command, once, declined)
            case "item/fileChange/requestApproval":
                call = self._running.get(text_at(params, "itemId"))
                paths = call.detail if call else text_at(params, "grantRoot")
                return _Approval(ToolCall(_PATCH, ToolKind.EDIT, paths), once, declined)
            case "item/permissions/requestApproval":
                wanted = object_at(params, "permissions")
                granted = {"permissions": wanted, "scope": "turn"}
                detail = f"{json_text(wanted)} (for the rest of the turn)"
                widening = ToolCall("request_permissions", ToolKind.OTHER, detail)
                return _Approval(widening, granted, {"permissions": {}})
            case "mcpServer/elicitation/request":
                meta = object_at(params, "_meta")
                if meta.get("codex_approval_kind") != "mcp_tool_call":
                    return None
                tool = _mcp_name(text_at(params, "serverName"), text_at(meta, "tool_name"))
                accepted: JsonObject = {"action": "accept", "content": {}}
                detail = json_text(meta.get("tool_params"))
                return _Approval(
                    ToolCall(tool, ToolKind.OTHER, detail), accepted, {"action": "decline"}
                )
            case _:
                return None

    def _command_to_approve(self, params: JsonObject) -> str:
        """The command, and whatever else an approval would grant."""
        notes: list[str] = []
        if (cwd := text_at(params, "cwd")) not in ("", self._request.cwd):
            notes.append(f"(in {cwd})")
        if host := text_at(params, "networkApprovalContext", "host"):
            notes.append(f"(network access to {host})")
        if extra := object_at(params, "additionalPermissions"):
            notes.append(f"(with {json_text(extra)})")
        command = text_at(params, "command") or "The exact command is unknown."
        return " ".join([command, *notes]).strip()


def _mcp_name(server: str, tool: str) -> str:
    return f"mcp__{server}__{tool}"


def _moves_in(item: JsonObject) -> list[list[str]]:
    """Each file of a patch: its path and, if it is moved, its new path."""
    return [
        list(filter(None, (text_at(change, "path"), text_at(change, "kind", "move_path"))))
        for change in list_at(item, "changes")
    ]


def _changed_paths(item: JsonObject) -> str:
    return ", ".join(" -> ".join(move) for move in _moves_in(item))


def _ending_of(call: ToolStarted, item: JsonObject) -> ToolEnded:
    code = count_at(item, "exitCode")
    texts = (text_at(part, "text") for part in list_at(item, "result", "content"))
    output = text_at(item, "aggregatedOutput") or text_at(item, "error", "message")
    failed = item.get("status") == "failed" or bool(code)
    return ToolEnded(call.tool, call.call_id, failed, code, output or "\n".join(texts))


_CALLS: dict[str, Callable[[JsonObject], ToolStarted]] = {
    "commandExecution": lambda item: ToolStarted(_SHELL, text_at(item, "command")),
    "fileChange": lambda item: ToolStarted(_PATCH, _changed_paths(item)),
    "mcpToolCall": lambda item: ToolStarted(
        _mcp_name(text_at(item, "server"), text_at(item, "tool")),
        json_text(value_at(item, "arguments")),
    ),
    "collabAgentToolCall": lambda item: ToolStarted(text_at(item, "tool"), text_at(item, "prompt")),
    "webSearch": lambda item: ToolStarted("web_search", text_at(item, "query")),
    "imageView": lambda item: ToolStarted("view_image", text_at(item, "path")),
    "imageGeneration": lambda _: ToolStarted("image_generation"),
}


def call_in(item: JsonObject) -> ToolStarted | None:
    describe = _CALLS.get(text_at(item, "type"))
    return replace(describe(item), call_id=text_at(item, "id")) if describe else None
