"""The formats in which opencode's TUI plugin talks to the gate program."""

from collections.abc import Mapping

from agentnave.adapters.providers.common.wire import JsonObject, list_at, text_at
from agentnave.adapters.providers.opencode.launch import KINDS
from agentnave.domain.permissions import Decision, Grant
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths


def call_in(question: JsonObject) -> ToolCall:
    """A read is asked about only if it is of a `.env` file, so it counts as any other tool."""
    permission = text_at(question, "permission")
    paths = spelt_paths(text_at(path) for path in list_at(question, "paths"))
    kind = KINDS.get(permission, ToolKind.OTHER)
    detail, command = text_at(question, "detail"), text_at(question, "command")
    return ToolCall(permission, kind, detail, paths, command=command)


def problem_for_sandbox(grant: Grant, environ: Mapping[str, str]) -> str | None:
    """The project's configuration is off, and ours outranks the user's."""
    return None


def reply(decision: Decision, grant: Grant, problem: str | None) -> JsonObject:
    """The stand-in shell sandboxes every command that has no pass."""
    return {"decision": Decision.ALLOW if decision is Decision.SANDBOX else decision}


def denial_signal(call: ToolCall, problem: str | None) -> JsonObject:
    return {"kind": "denied", "tool": call.tool, "detail": call.detail}
