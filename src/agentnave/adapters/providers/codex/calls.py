"""Describes Codex's tool calls: their names, their subjects and their outcomes."""

import re
from collections.abc import Callable
from dataclasses import replace

from agentnave.adapters.providers.codex.wrapping import unwrapped
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    list_at,
    text_at,
    value_at,
)
from agentnave.domain.events import ToolDenied, ToolEnded, ToolStarted

SHELL, PATCH = "exec_command", "apply_patch"
_FORBIDDEN = re.compile(r'CreateProcess \{ message: "Rejected\(\\"`(.*?)` rejected: ')


def mcp_name(server: str, tool: str) -> str:
    return f"mcp__{server}__{tool}"


def moves_in(item: JsonObject) -> list[list[str]]:
    """Each file of a patch: its path and, if it is moved, its new path."""
    return [
        list(filter(None, (text_at(change, "path"), text_at(change, "kind", "move_path"))))
        for change in list_at(item, "changes")
    ]


def preview_in(item: JsonObject) -> str:
    """Codex gives a file's whole text if it is added or deleted, and otherwise a unified diff."""
    lines: list[str] = []
    for change in list_at(item, "changes"):
        text = text_at(change, "diff").splitlines()
        if sign := {"add": "+", "delete": "-"}.get(text_at(change, "kind", "type")):
            lines += (sign + line for line in text)
        else:
            lines += (line for line in text if line.startswith(("+", "-")))
    return "\n".join(lines)


def _as_written(command: str) -> str:
    return unwrapped(command) or command


def _changed_paths(item: JsonObject) -> str:
    return ", ".join(" -> ".join(move) for move in moves_in(item))


_CALLS: dict[str, Callable[[JsonObject], ToolStarted]] = {
    "commandExecution": lambda item: ToolStarted(SHELL, _as_written(text_at(item, "command"))),
    "fileChange": lambda item: ToolStarted(PATCH, _changed_paths(item)),
    "mcpToolCall": lambda item: ToolStarted(
        mcp_name(text_at(item, "server"), text_at(item, "tool")),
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


def ending_of(call: ToolStarted, item: JsonObject) -> ToolEnded:
    code = count_at(item, "exitCode")
    texts = (text_at(part, "text") for part in list_at(item, "result", "content"))
    output = text_at(item, "aggregatedOutput") or text_at(item, "error", "message")
    failed = item.get("status") == "failed" or bool(code)
    return ToolEnded(call.tool, call.call_id, failed, code, output or "\n".join(texts))


def denial_by_rule(error: str) -> ToolDenied | None:
    """For the error of a command that one of the user's execpolicy rules forbids."""
    forbidden = _FORBIDDEN.search(error)
    return forbidden and ToolDenied(SHELL, forbidden[1], by_user_settings=True)


def denial_by_hook(objection: str) -> ToolDenied:
    """Codex does not say which call a hook has stopped."""
    return ToolDenied("unknown", objection, by_user_settings=True)
