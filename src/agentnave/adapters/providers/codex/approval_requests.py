"""The kinds of approval for which Codex asks: what each would grant, and how it is answered."""

from collections.abc import Mapping
from dataclasses import dataclass

from agentnave.adapters.providers.codex.calls import PATCH, SHELL, mcp_name
from agentnave.adapters.providers.codex.wrapping import unwrapped
from agentnave.adapters.providers.common.wire import JsonObject, json_text, object_at, text_at
from agentnave.domain.events import ToolStarted
from agentnave.domain.tool_call import ToolCall, ToolKind


@dataclass(frozen=True, slots=True)
class Approval:
    call: ToolCall
    yes: JsonObject
    no: JsonObject


def approval_in(
    method: str, params: JsonObject, running: Mapping[str, ToolStarted], cwd: str
) -> Approval | None:
    """None if the request is not for an approval. `running` holds the open calls, by item id."""
    once, declined = {"decision": "accept"}, {"decision": "decline"}
    match method:
        case "item/commandExecution/requestApproval":
            return Approval(_command_call(params, cwd), once, declined)
        case "item/fileChange/requestApproval":
            call = running.get(text_at(params, "itemId"))
            paths = call.detail if call else text_at(params, "grantRoot")
            return Approval(ToolCall(PATCH, ToolKind.EDIT, paths), once, declined)
        case "item/permissions/requestApproval":
            wanted = object_at(params, "permissions")
            granted = {"permissions": wanted, "scope": "turn"}
            detail = f"{json_text(wanted)} (for the rest of the turn)"
            widening = ToolCall("request_permissions", ToolKind.OTHER, detail)
            return Approval(widening, granted, {"permissions": {}})
        case "mcpServer/elicitation/request":
            if text_at(params, "_meta", "codex_approval_kind") != "mcp_tool_call":
                return None
            accepted: JsonObject = {"action": "accept", "content": {}}
            return Approval(_mcp_call(params, running), accepted, {"action": "decline"})
        case _:
            return None


def _mcp_call(params: JsonObject, running: Mapping[str, ToolStarted]) -> ToolCall:
    meta = object_at(params, "_meta")
    tool = mcp_name(text_at(params, "serverName"), text_at(meta, "tool_name"))
    detail = json_text(meta.get("tool_params"))
    if "tool_name" not in meta:  # older versions name the tool only in the call's item
        alike = {c.tool for c in running.values() if c.tool.startswith(tool) and c.detail == detail}
        tool = " or ".join(sorted(alike)) or tool
    return ToolCall(tool, ToolKind.OTHER, detail)


def _command_call(params: JsonObject, own_cwd: str) -> ToolCall:
    """Its detail has the command, and whatever else an approval would grant."""
    notes: list[str] = []
    if (cwd := text_at(params, "cwd")) not in ("", own_cwd):
        notes.append(f"(in {cwd})")
    if host := text_at(params, "networkApprovalContext", "host"):
        notes.append(f"(network access to {host})")
    if extra := object_at(params, "additionalPermissions"):
        notes.append(f"(with {json_text(extra)})")
    wrapped = text_at(params, "command")
    detail = " ".join([wrapped or "The exact command is unknown.", *notes]).strip()
    is_plain = not notes and text_at(params, "kind") in ("", "command")
    return ToolCall(SHELL, ToolKind.COMMAND, detail, command=unwrapped(wrapped) if is_plain else "")
