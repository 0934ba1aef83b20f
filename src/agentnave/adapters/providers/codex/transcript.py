"""What the entries of Codex's transcript say of a turn in its TUI."""

import re

from agentnave.adapters.providers.codex.calls import (
    PATCH,
    SHELL,
    denial_by_hook,
    denial_by_rule,
)
from agentnave.adapters.providers.codex.endings import turn_failure
from agentnave.adapters.providers.codex.hooks import PROMPT_REJECTED
from agentnave.adapters.providers.codex.protection import patch_warnings
from agentnave.adapters.providers.codex.sandbox_check import broken_sandbox
from agentnave.adapters.providers.codex.stops import stops_in
from agentnave.adapters.providers.codex.turn import FILTERED_WARNING
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    list_at,
    object_at,
    parse_object,
    text_at,
)
from agentnave.application.ports.tui import (
    PromptDropped,
    Signal,
    TurnBegan,
)
from agentnave.domain import events as ev
from agentnave.domain.access import Access
from agentnave.domain.request import Request
from agentnave.domain.usage import Usage

# Each must be where Codex puts its own words, so that a file which quotes them does not count.
_CODEX_SAYS = r"(?:\A|^Script error:\n)"
_BY_HOOK = re.compile(rf"{_CODEX_SAYS}(?:Command|Tool call) blocked by (PreToolUse hook.*)", re.M)
_BY_RULE = re.compile(rf"{_CODEX_SAYS}exec_command failed.*", re.M)
_FAILED = re.compile(r'^Process exited with code [1-9]|"exit_code":[1-9]', re.M)
_NO_SANDBOX = re.compile(
    r'(?:exited with code 1\n(?:.*\n)?Output:\n|"exit_code":1,.{0,80}"output":")'
    r"(bwrap: (?:setting up [ug]id map|loopback: |No permissions to|Creating new namespace)"
    r"[^\n\\]*)"
)


def signals_in(entry: JsonObject, request: Request) -> list[Signal]:
    payload = object_at(entry, "payload")
    match entry.get("type"), payload.get("type"):
        case "turn_context", _:
            return [ev.Described(model=text_at(payload, "model") or None)]
        case "token_usage_record", _:
            return _spent(object_at(payload, "usage"))
        case "event_msg", "item_completed":
            return _completed(payload, request)
        case "response_item", "message" if payload.get("role") == "developer":
            is_filtered = _text_of(payload).startswith("<content_filter_guidance>")
            return [ev.Warned(FILTERED_WARNING)] if is_filtered else []
        case "response_item", "function_call" | "custom_tool_call":
            call = text_at(payload, "arguments") or text_at(payload, "input")
            return [ev.ApprovalSought()] if "require_escalated" in call else []
        case "response_item", "function_call_output" | "custom_tool_call_output":
            return _refusal_in(payload, request)
        case "event_msg", "turn_aborted":
            return [ev.TurnEnded(interrupted=True)]
        case "event_msg", "task_complete" if error := object_at(payload, "error"):
            return [ev.Failed(turn_failure(_as_on_the_channel(error))), ev.TurnEnded()]
        case "event_msg", "task_complete" if answer := text_at(payload, "last_agent_message"):
            return [ev.TurnEnded(answer)]
        case "event_msg", "task_complete":
            return [PromptDropped(PROMPT_REJECTED), ev.TurnEnded("")]
        case _:
            return []


def _text_of(message: JsonObject) -> str:
    return "".join(text_at(part, "text") for part in list_at(message, "content"))


def _completed(payload: JsonObject, request: Request) -> list[Signal]:
    item = object_at(payload, "item")
    call_id = text_at(item, "id")
    match item.get("type"):
        case "UserMessage":
            return [TurnBegan(text_at(payload, "thread_id"))]
        case "AgentMessage":
            return [ev.Said(_text_of(item))]
        case "HookPrompt":
            return [ev.AnswerHeld()]
        case "CommandExecution":
            command = str((list_at(item, "command") or [""])[-1])
            started, ended = ev.ToolStarted(SHELL, command, call_id), _ending_of(SHELL, item)
            if item.get("status") == "declined":
                return [started, ev.ToolDenied(SHELL, command)]
            stops = _stops(ended.output, command, request, ended.failed)
            return [started, *_timed(payload, command, ended.exit_code), ended, *stops]
        case "FileChange":
            changes = object_at(item, "changes")
            started = ev.ToolStarted(PATCH, " ".join(changes), call_id)
            if item.get("status") == "declined":
                return [started, ev.ToolDenied(PATCH, started.detail)]
            ended = _ending_of(PATCH, item)
            moved_to = filter(None, (text_at(change, "move_path") for change in changes.values()))
            changed = [] if ended.failed else [*changes, *moved_to]
            return [started, ended, *patch_warnings(changed, request)]
        case _:
            return []


def _timed(payload: JsonObject, command: str, code: int | None) -> list[Signal]:
    """A command is written down only at its end, so our own clock cannot time it."""
    began, ended = count_at(payload, "started_at_ms"), count_at(payload, "completed_at_ms")
    if code is None or not began or not ended or ended < began:
        return []
    return [ev.CommandExited(" ".join(command.split()), code, (ended - began) / 1000)]


def _ending_of(tool: str, item: JsonObject) -> ev.ToolEnded:
    code = count_at(item, "exit_code")
    failed = bool(code) or item.get("status") in ("failed", "declined")
    output = text_at(item, "aggregated_output") or text_at(item, "stderr")
    return ev.ToolEnded(tool, text_at(item, "id"), failed, code, output)


def _refusal_in(result: JsonObject, request: Request) -> list[Signal]:
    """A call that is stopped at once has no item, so only its output tells."""
    access = request.access
    parts = (text_at(part, "text") for part in list_at(result, "output"))
    output = text_at(result, "output") or "\n".join(parts)
    if hook := _BY_HOOK.search(output):
        return [denial_by_hook(hook[1])]
    if (error := _BY_RULE.search(output)) and (denial := denial_by_rule(error[0])):
        return [denial]
    if access is not Access.FULL and (cause := _NO_SANDBOX.search(output)):
        broken = broken_sandbox(cause[1])
        if access in (Access.ASK, Access.INHERIT):  # an approval can still make up for it
            return [ev.Warned(broken.message), ev.CommandStopped(None)]
        return [ev.Failed(broken)]
    if access is not Access.FULL and output.startswith(("patch rejected", "approval policy is")):
        return [ev.CommandStopped(None, tool=PATCH if output.startswith("patch") else "")]
    if has_failed := bool(_FAILED.search(output)):
        output = output.replace("\\n", "\n")  # in code mode, it is inside a JSON string
    return [*_stops(output, "", request, has_failed)]


def _stops(output: str, command: str, request: Request, failed: bool) -> list[ev.CommandStopped]:
    if request.access is Access.FULL:
        return []
    return stops_in(output, command, request, has_failed=failed)


def _spent(usage: JsonObject) -> list[Signal]:
    sent, cached = count_at(usage, "input_tokens"), count_at(usage, "cached_input_tokens") or 0
    if not sent or cached > sent:
        return []
    return [ev.Spent(Usage(1, None, sent - cached, cached, count_at(usage, "output_tokens")))]


def _as_on_the_channel(error: JsonObject) -> JsonObject:
    """The transcript has the app server's errors, with their names in snake case."""
    info = json_text(error.get("codex_error_info"))
    info = re.sub(r"_([a-z])", lambda letter: letter[1].upper(), info)
    return {"message": error.get("message"), **(parse_object(f'{{"codexErrorInfo":{info}}}') or {})}
