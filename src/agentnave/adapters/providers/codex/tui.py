"""Codex's TUI. Its signals are its own transcript, which the window's title leads to.

Its hooks would need a trust flag that also covers a project's, and `notify` would displace the
user's and tells of neither failures nor interrupts.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from agentnave.adapters.providers.codex.access import SANDBOXED_LEVELS, cwd_rules, profile_config
from agentnave.adapters.providers.codex.driver import CodexDriver
from agentnave.adapters.providers.codex.protection import PATHS_TO_PROTECT, patch_warnings
from agentnave.adapters.providers.codex.reports import turn_failure
from agentnave.adapters.providers.codex.tools import REFUSED_WRITE
from agentnave.adapters.providers.common import tui as base
from agentnave.adapters.providers.common.toml import toml_value
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    list_at,
    object_at,
    parse_object,
    text_at,
)
from agentnave.application.ports.launcher import FilePattern, LaunchSpec
from agentnave.application.ports.tui import (
    ApprovalSought,
    SandboxStopped,
    Screen,
    ScreenState,
    Signal,
    TurnBegan,
)
from agentnave.domain import events as ev
from agentnave.domain.access import Access
from agentnave.domain.permissions import can_run
from agentnave.domain.provider import Interrupt
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolKind
from agentnave.domain.usage import Usage

_SHELL, _PATCH = "exec_command", "apply_patch"
_FOR_THIS_RUN: JsonObject = {
    "tui.terminal_title": ["activity", "run-state", "thread-id"],
    "tui.show_tooltips": False,  # it counts their showings in the user's config
    "features.goals": False,
}
# The title holds only the start of the id.
_THREAD = re.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{15,27}")
_CHOICE = re.compile(r"[›>] \d+\. ")  # noqa: RUF001
_DIALOG_FOOTER = re.compile(r"\s*(press )?enter\b", re.IGNORECASE)
_EMPTY_BOX = "› Ask Codex to do anything"  # noqa: RUF001
_DIALOGS = (
    ("permission", r"Would you like to"),
    ("folder trust", r"trust this folder"),
    ("sign-in", r"sign in"),
    ("usage limit", r"\blimits?\b"),
)


class CodexTui(base.BaseTui):
    profile = base.in_terminal(CodexDriver.profile, Interrupt.TURN_ONLY)

    def launch(self, request: Request, prompt: str | None, signals_path: str) -> LaunchSpec:
        config, access = dict(_FOR_THIS_RUN), request.access
        # The shared daemon would do the work outside the keeper, and outlive the window.
        args = ["--no-daemon", *self.extra_args]
        if access in SANDBOXED_LEVELS:
            config |= _sandbox(request)
            config["approvals_reviewer"] = "user"
            args.append(f"--ask-for-approval={'on-request' if access is Access.ASK else 'never'}")
        elif access is Access.FULL:
            args += ["--sandbox=danger-full-access", "--ask-for-approval=never"]
        elif request.session_id:
            # It adds nothing, but has the user's sandbox apply in place of the thread's last one.
            config["permissions"] = {}
        if effort := request.option("effort"):
            config["model_reasoning_effort"] = effort
        if model := request.option("model"):
            args.append(f"--model={model}")
        args += [f"--config={key}={toml_value(value)}" for key, value in config.items()]
        words = [] if prompt is None else [base.inert(prompt)]
        if request.session_id:
            return LaunchSpec(("resume", *args, "--", request.session_id, *words))
        return LaunchSpec((*args, "--", *words))

    def read(self, screen: Screen, prompt: str) -> ScreenState:
        lines = base.filled_lines(screen.text)
        marked = [row for row, line in enumerate(lines) if line[0] in "›>!"]  # noqa: RUF001
        last = lines[marked[-1]] if marked else ""
        is_choice = _CHOICE.match(last) and _DIALOG_FOOTER.match(lines[-1])
        if is_choice or "Action Required" in screen.title:
            return ScreenState(dialog=base.describe_dialog(_dialog_part(lines), _DIALOGS))
        has_box = bool(last and _THREAD.search(screen.title))
        return ScreenState(
            is_ready=has_box,
            is_busy=has_box and "Ready" not in screen.title,
            has_draft=has_box and last != _EMPTY_BOX,
        )

    def own_signals(self, title: str, session_id: str | None) -> FilePattern | None:
        thread = _THREAD.search(title) or _THREAD.match(session_id or "")
        glob = thread and f"sessions/*/*/*/rollout-*-{thread[0]}*.jsonl"
        return FilePattern("CODEX_HOME", "~/.codex", glob) if glob else None

    def hear(self, line: bytes, request: Request) -> Sequence[Signal]:
        entry = parse_object(line) or {}
        payload = object_at(entry, "payload")
        match entry.get("type"), payload.get("type"):
            case "turn_context", _:
                return [ev.Described(model=text_at(payload, "model") or None)]
            case "token_usage_record", _:
                return _spent(object_at(payload, "usage"))
            case "event_msg", "item_completed":
                return _completed(payload, request)
            case "response_item", "function_call" | "custom_tool_call":
                call = text_at(payload, "arguments") or text_at(payload, "input")
                return [ApprovalSought()] if "require_escalated" in call else []
            case "response_item", "function_call_output" | "custom_tool_call_output":
                return _refusal_in(payload, request.access)
            case "event_msg", "turn_aborted":
                return [ev.TurnEnded(interrupted=True)]
            case "event_msg", "task_complete" if error := object_at(payload, "error"):
                return [ev.Failed(turn_failure(_as_on_the_channel(error))), ev.TurnEnded()]
            case "event_msg", "task_complete":
                return [ev.TurnEnded(text_at(payload, "last_agent_message"))]
            case _:
                return []


def _sandbox(request: Request) -> JsonObject:
    if not can_run(ToolKind.EDIT, request.access):
        return profile_config({}, despite_rules=True)
    # By absolute paths, because the TUI's workspace roots include the user's `writable_roots`.
    cwd = Path(request.cwd)
    protected = [path for path in PATHS_TO_PROTECT if _exists_without_link(cwd, path)]
    rules = {str(cwd / path): rule for path, rule in cwd_rules(protected).items()}
    return profile_config(rules, despite_rules=True)


def _exists_without_link(cwd: Path, path: str) -> bool:
    try:
        return (cwd / path).resolve(strict=True) == cwd / path
    except (OSError, RuntimeError):  # before Python 3.13, a loop of links is a RuntimeError
        return False


def _dialog_part(lines: list[str]) -> list[str]:
    """From its question, or else from the end of the conversation above it."""
    asks = [row for row, line in enumerate(lines) if line.startswith("  Would you like to")]
    above = [row + 1 for row, line in enumerate(lines) if line[0] in "•■─"]
    return lines[(asks or above or [0])[-1] : -1]


def _completed(payload: JsonObject, request: Request) -> list[Signal]:
    item = object_at(payload, "item")
    call_id = text_at(item, "id")
    match item.get("type"):
        case "UserMessage":
            return [TurnBegan(text_at(payload, "thread_id"))]
        case "AgentMessage":
            return [ev.Said("".join(text_at(part, "text") for part in list_at(item, "content")))]
        case "CommandExecution":
            command = str((list_at(item, "command") or [""])[-1])
            return [ev.ToolStarted(_SHELL, command, call_id), _ending_of(_SHELL, item)]
        case "FileChange":
            changes = object_at(item, "changes")
            started = ev.ToolStarted(_PATCH, " ".join(changes), call_id)
            if item.get("status") == "declined":
                return [started, ev.ToolDenied(_PATCH)]
            ended = _ending_of(_PATCH, item)
            moved_to = filter(None, (text_at(change, "move_path") for change in changes.values()))
            changed = [] if ended.failed else [*changes, *moved_to]
            return [started, ended, *patch_warnings(changed, request)]
        case _:
            return []


def _ending_of(tool: str, item: JsonObject) -> ev.ToolEnded:
    code = count_at(item, "exit_code")
    failed = bool(code) or item.get("status") in ("failed", "declined")
    output = text_at(item, "aggregated_output") or text_at(item, "stderr")
    return ev.ToolEnded(tool, text_at(item, "id"), failed, code, output)


def _refusal_in(result: JsonObject, access: Access) -> list[Signal]:
    """A call that is stopped at once has no item, so only its output tells."""
    parts = (text_at(part, "text") for part in list_at(result, "output"))
    output = text_at(result, "output") or "\n".join(parts)
    is_patch = output.startswith("patch rejected")
    is_refused = is_patch or output.startswith("approval policy is") or REFUSED_WRITE.search(output)
    if access is Access.FULL or not is_refused:
        return []
    return [SandboxStopped(_PATCH if is_patch else _SHELL)]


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
