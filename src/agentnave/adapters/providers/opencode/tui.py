"""opencode's TUI. A plugin, given for this run alone, appends its events to the signals."""

import re
from collections.abc import Sequence

from agentnave.adapters.gate import gate_command
from agentnave.adapters.providers.channels.acp.errors import retrying
from agentnave.adapters.providers.common import tui as base
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.sandbox import sandbox_for
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    object_at,
    parse_object,
    text_at,
)
from agentnave.adapters.providers.opencode import endings
from agentnave.adapters.providers.opencode.driver import OpenCodeDriver
from agentnave.adapters.providers.opencode.launch import STAND_IN, agent_for, environment
from agentnave.adapters.providers.opencode.reports import (
    as_written,
    call_ended,
    call_started,
    spent_in,
)
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.application.ports.tui import Screen, ScreenState, Signal, TurnBegan
from agentnave.domain import events as ev
from agentnave.domain.access import Access
from agentnave.domain.failure import Failure, LaunchError, Reason
from agentnave.domain.permissions import Grant
from agentnave.domain.provider import Interrupt
from agentnave.domain.request import Request

_BAR, _BOX_END = "┃", "╹▀"
_PANEL_FOOTER = re.compile(r"\benter (confirm|submit)|\besc (dismiss|cancel)")
_MODAL_TITLE = re.compile(r" {3}(\S+(?: \S+)*) {8,}esc(?: {3}|$)")
_DIALOGS = (("permission", r"Permission required"), ("sign-in", r"Connect a provider|API key"))


class OpenCodeTui(base.BaseTui):
    profile = base.in_terminal(
        OpenCodeDriver.profile, Interrupt.COMPLETE, budgets=OpenCodeDriver.profile.budgets
    )
    interrupt_keys = ("Escape", "Escape")

    def takes_prompt(self, request: Request) -> bool:
        """With a session to resume, it ignores `--prompt`."""
        return request.session_id is None

    def launch(self, request: Request, prompt: str | None, signals_path: str) -> LaunchSpec:
        if "--pure" in self.extra_args:
            raise LaunchError(
                "--pure in AGENTNAVE_ARGS_OPENCODE turns off the plugin that reports turns.",
                hint="Use start_agent, or ask the user to remove that flag.",
            )
        own_agent = agent_for(request.access) if request.access in CONFINED else None
        model = request.option("model")
        values = {
            "agent": own_agent or request.option("agent"),
            "model": model,
            "session": request.session_id,
            "prompt": prompt and base.inert(prompt),
        }
        flags = (f"--{name}={value}" for name, value in values.items() if value)

        provider, _, model_id = (model or "").partition("/")
        gate = gate_command("opencode", Grant.of(request), signals_path)
        run = {
            "gate": None if request.access is Access.INHERIT else gate,
            "agent": own_agent,
            "model": model and {"providerID": provider, "modelID": model_id},
        }
        env = environment(Grant.of(request), in_terminal=True) | {
            "OPENCODE_AGENTNAVE_SIGNALS": signals_path,
            "OPENCODE_AGENTNAVE_RUN": json_text(run),
        }
        return LaunchSpec((*self.extra_args, *flags), env, sandbox=sandbox_for(request, STAND_IN))

    def read(self, screen: Screen, prompt: str) -> ScreenState:
        rows = screen.text.split("\n")
        lines = base.filled_lines(screen.text)
        # A permission panel takes the place of the input box, and of the status line below it.
        if lines and _is_barred(lines[-1]) and _PANEL_FOOTER.search(" ".join(lines[-4:])):
            panel = rows[: max(row for row, line in enumerate(rows) if _is_barred(line))]
            dialog = base.describe_dialog(panel[_top_of_bar(panel, len(panel)) :], _DIALOGS)
            return ScreenState(dialog=dialog, is_signalled=dialog.startswith("permission"))
        end = max((row for row, line in enumerate(rows) if _BOX_END in line), default=0)
        top = _top_of_bar(rows, end)
        # The conversation can hold any words, but only a dialog takes the cursor from the box.
        has_cursor = screen.cursor_row is not None and top <= screen.cursor_row < end
        if not has_cursor and (titles := _MODAL_TITLE.findall(screen.text.replace("\n", "   \n"))):
            return ScreenState(dialog=base.describe_dialog(titles[:1], _DIALOGS))
        *draft, mode = [_inside(line) for line in rows[top:end]] or [""]
        is_empty = all(not line or line.startswith("Ask anything") for line in draft)
        return ScreenState(
            is_ready=has_cursor,
            is_busy=any(re.search(r"esc (again to )?interrupt", line) for line in rows[end + 1 :]),
            has_draft=has_cursor and (mode == "Shell" or not is_empty),
        )

    def hear(self, line: bytes, request: Request) -> Sequence[Signal]:
        signal = parse_object(line) or {}
        text = text_at(signal, "text")
        match signal.get("kind"):
            case "began":
                model = ev.Described(model=text_at(signal, "model") or None)
                return [TurnBegan(text_at(signal, "sessionID")), model]
            case "said":
                return [ev.Said(text)]
            case "tool":
                return call_started(signal, request.access)
            case "tool_end":
                return call_ended(signal, request.access)
            case "step":
                return [spent_in(signal, is_ours=signal.get("isOurs") is True)]
            case "asks":
                return [ev.DialogChanged(f"permission: {text}")]
            case "answered":
                return [ev.DialogChanged(None)]
            case "denied":
                detail = as_written(text_at(signal, "detail"), request.access)
                return [ev.ToolDenied(text_at(signal, "tool"), detail)]
            case "retry":
                return [_retry(signal)]
            case "reply":
                return endings.answers_in(signal)
            case "error" if signal.get("name") == "MessageAbortedError":
                return [ev.TurnEnded(interrupted=True)]
            case "error":
                return [_failed(endings.failure_of_error(signal), signal)]
            case "gave_up":
                failure = endings.failure_of_giving_up(signal, object_at(signal, "lastReply"))
                return [_failed(failure, signal)]
            case "idle" if "lastReply" in signal:
                return [*endings.end_of(object_at(signal, "lastReply")), ev.TurnEnded("")]
            case "idle":
                return [ev.TurnEnded()]
            case _:
                return []


def _retry(signal: JsonObject) -> Signal:
    """In a window, a person can choose another model while opencode waits."""
    text = text_at(signal, "text")
    cause = failure_from(text)
    if endings.failure_of_long_wait(signal):
        hours = (count_at(signal, "wait") or 0) / 3600
        return ev.DialogChanged(f"usage limit: opencode tries again in {hours:.1f} hours. {text}")
    if cause.reason is Reason.QUOTA_EXHAUSTED:
        return ev.DialogChanged(f"usage limit: {text}")
    return retrying(cause, count_at(signal, "attempt"))


def _failed(failure: Failure, signal: JsonObject) -> Signal:
    return endings.summary_failed(failure) if signal.get("hasAnswered") else ev.Failed(failure)


def _is_barred(line: str) -> bool:
    return line.lstrip().startswith(_BAR)


def _top_of_bar(rows: Sequence[str], end: int) -> int:
    while end > 0 and _is_barred(rows[end - 1]):
        end -= 1
    return end


def _inside(line: str) -> str:
    """Without the bar, and without a side panel further along the row."""
    return re.split(r" {8,}", line.strip().removeprefix(_BAR))[0].strip()
