"""The formats in which opencode's TUI plugin talks to the gate program."""

from agentnave.adapters.providers.common.wire import JsonObject, list_at, text_at
from agentnave.domain.permissions import Decision, Grant
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths

_KINDS = {"edit": ToolKind.EDIT, "bash": ToolKind.COMMAND}


def call_in(question: JsonObject) -> ToolCall:
    """A read is asked about only if it is of a `.env` file, so it counts as any other tool."""
    permission = text_at(question, "permission")
    paths = spelt_paths(text_at(path) for path in list_at(question, "paths"))
    kind = _KINDS.get(permission, ToolKind.OTHER)
    return ToolCall(permission, kind, text_at(question, "detail"), paths)


def reply(decision: Decision, grant: Grant) -> JsonObject:
    return {"decision": decision}


def denial_signal(call: ToolCall) -> JsonObject:
    return {"kind": "denied", "tool": call.tool, "detail": call.detail}
