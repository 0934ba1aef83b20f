"""Claude Code's TUI. Its hooks, given for this run alone, append their input to the signals."""

import re
import shlex
from collections.abc import Sequence

from agentnave.adapters.gate import gate_command
from agentnave.adapters.providers.channels.stream_json.calls import SHELL_TOOL
from agentnave.adapters.providers.channels.stream_json.driver import CHANNEL
from agentnave.adapters.providers.claude import shell_prefix
from agentnave.adapters.providers.claude.driver import ClaudeDriver, tool_arguments
from agentnave.adapters.providers.claude.endings import failure_of_api_error
from agentnave.adapters.providers.claude.gate import tool_use_in
from agentnave.adapters.providers.claude.results import code_and_output_in
from agentnave.adapters.providers.common import tui as base
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.sandbox import sandbox_for
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    json_text,
    list_at,
    parse_object,
    text_at,
)
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.application.ports.tui import Paste, Screen, ScreenState, Signal, Stroke, TurnBegan
from agentnave.domain import events as ev
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant
from agentnave.domain.provider import Interrupt
from agentnave.domain.request import Request

_HOOKS = (
    *("UserPromptSubmit", "Stop", "StopFailure"),
    *("PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionDenied"),
)
# A longer paste, or one of several lines, reaches the model marked as pasted content.
_PIECE_CHARS = 400
_RULE = re.compile(r"─{3}.*─")
_DIALOG_FOOTER = re.compile(r"\b(esc|enter) to (cancel|confirm|select|continue|exit|close)", re.I)
_DIALOGS = (
    ("permission", r"Do you want to (?!use this API key)"),
    ("folder trust", r"trust this folder"),
    ("sign-in", r"API key|log ?in|sign in"),
    ("usage limit", r"\blimit\b"),
)


class ClaudeTui(base.BaseTui):
    profile = base.in_terminal(
        ClaudeDriver.profile,
        Interrupt.COMPLETE,
        "fallback_model",
        "max_budget_usd",
        budgets=["tool_calls"],
    )
    signals_interrupts = False

    def launch(self, request: Request, prompt: str | None, signals_path: str) -> LaunchSpec:
        own = [f"--settings={json_text(_settings(request, signals_path))}"]
        if request.access is not Access.INHERIT:
            mode = "acceptEdits" if request.access is Access.FULL else "default"
            own.append(f"--permission-mode={mode}")
        own += tool_arguments(Grant.of(request))
        args = ClaudeDriver(self.extra_args).arguments(request, *own)[len(CHANNEL) :]
        args = args if prompt is None else (*args, "--", base.inert(prompt))
        sandbox = sandbox_for(request, shell_prefix.STAND_IN)
        return LaunchSpec(args, shell_prefix.VARIABLES if sandbox else {}, sandbox=sandbox)

    def typed(self, text: str) -> Sequence[Stroke]:
        strokes: list[Stroke] = []
        for line in base.inert(text).split("\n"):
            starts = range(0, len(line), _PIECE_CHARS)
            strokes += ["C-j", *(Paste(line[start : start + _PIECE_CHARS]) for start in starts)]
        return strokes[1:]

    def read(self, screen: Screen, prompt: str) -> ScreenState:
        # What the user and the model wrote is indented, so only the TUI draws from the margin.
        lines = base.filled_lines(screen.text)
        rules = [row for row, line in enumerate(lines) if _RULE.fullmatch(line)]
        box = lines[rules[-2] + 1 : rules[-1]] if rules[1:] else []
        footer = lines[rules[-1] + 1 :] if rules else lines
        is_scrolled = box and "↑" in lines[rules[-2]]
        has_box = bool(box and (is_scrolled or box[0][0] in "❯!")) and len(footer) <= 8  # noqa: RUF001
        if footer and _DIALOG_FOOTER.search(footer[-1]) and not (has_box and len(footer) == 1):
            return ScreenState(dialog=base.describe_dialog(footer[:-1], _DIALOGS))
        return ScreenState(
            is_ready=has_box,
            is_busy=has_box and any("esc to interrupt" in line for line in footer),
            has_draft=has_box and box != ["❯"],  # noqa: RUF001
        )

    def hear(self, line: bytes, request: Request) -> Sequence[Signal]:
        hook = parse_object(line) or {}
        said = text_at(hook, "last_assistant_message")
        match hook.get("hook_event_name"):
            case "UserPromptSubmit":
                transcript = text_at(hook, "transcript_path") or None
                return [
                    TurnBegan(text_at(hook, "session_id")),
                    ev.Described(transcript_path=transcript),
                ]
            case "PreToolUse":
                call = tool_use_in(hook)
                return [ev.ToolStarted(call.tool, call.subject, call.id)]
            case "PostToolUse":
                call = tool_use_in(hook)
                return [ev.ToolEnded(call.tool, call.id, output=_output_in(hook))]
            case "PostToolUseFailure":
                call, error = tool_use_in(hook), text_at(hook, "error")
                code, error = (
                    code_and_output_in(error) if call.tool == SHELL_TOOL else (None, error)
                )
                return [ev.ToolEnded(call.tool, call.id, True, code, error)]
            case "PermissionDenied" if problem := text_at(hook, "problem"):
                denial = ev.ToolDenied(text_at(hook, "tool_name"), by_user_settings=True)
                return [ev.Warned(problem), denial]
            case "PermissionDenied":
                return [ev.ToolDenied(text_at(hook, "tool_name"))]
            case "Stop":
                model = ev.Described(model=text_at(hook, "model") or None)
                if tasks := list_at(hook, "background_tasks"):
                    work = ", ".join(text_at(task, "description") or "a task" for task in tasks)
                    return [model, ev.AwaitingBackground(said, work)]
                return [model, ev.Said(said), ev.TurnEnded(said)]
            case "StopFailure":
                failure = failure_of_api_error(text_at(hook, "error"), said)
                return [ev.Failed(failure), ev.TurnEnded()]
            case _:
                return []


def _output_in(hook: JsonObject) -> str:
    """A hook gets each tool's own result object, and not the text that the model sees."""
    places = ((), ("stdout",), ("stderr",), ("file", "content"))
    return "\n".join(filter(None, (text_at(hook, "tool_response", *place) for place in places)))


def _settings(request: Request, signals_path: str) -> JsonObject:
    def hook(command: str) -> JsonObject:
        return {"hooks": [{"type": "command", "command": command}]}

    hooks = {name: [hook(f"{{ cat; echo; }} >> {shlex.quote(signals_path)}")] for name in _HOOKS}
    if request.access is not Access.INHERIT:
        # Code 2 stops the call; after any other failure of a hook it would go ahead.
        gate = shlex.join(gate_command("claude", Grant.of(request), signals_path))
        hooks["PreToolUse"].append(hook(f"{gate} || exit 2"))
    settings: JsonObject = {"hooks": hooks, "disableAllHooks": False}
    if request.access in CONFINED:
        settings |= {"sandbox": {"autoAllowBashIfSandboxed": False}, "autoMemoryEnabled": False}
    return settings
