"""Codex's TUI. Its signals are its own transcript, which the window's title leads to.

Its hooks would need a trust flag that also covers a project's, and `notify` would displace the
user's and tells of neither failures nor interrupts.
"""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from agentnave.adapters.providers.codex.driver import CodexDriver
from agentnave.adapters.providers.codex.hooks import config_without, hooks_to_turn_off_in
from agentnave.adapters.providers.codex.protection import mount_points
from agentnave.adapters.providers.codex.sandbox import (
    MATCHES_NOTHING,
    path_rules,
    paths_to_hide,
    profile_config,
)
from agentnave.adapters.providers.codex.sandbox_check import sandbox_failure_in
from agentnave.adapters.providers.codex.temp_folder import make_folder_beside
from agentnave.adapters.providers.codex.transcript import signals_in
from agentnave.adapters.providers.codex.variables import config_without_secrets
from agentnave.adapters.providers.common import tui as base
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.toml import toml_value
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    parse_object,
)
from agentnave.application.ports.launcher import FilePattern, LaunchSpec
from agentnave.application.ports.tui import (
    Screen,
    ScreenState,
    Signal,
)
from agentnave.domain.access import Access
from agentnave.domain.failure import Failure
from agentnave.domain.provider import Interrupt
from agentnave.domain.request import Request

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
    profile = base.in_terminal(
        CodexDriver.profile, Interrupt.TURN_ONLY, budgets=["tool_calls", "tokens"]
    )

    def launch(self, request: Request, prompt: str | None, signals_path: str) -> LaunchSpec:
        config, access = dict(_FOR_THIS_RUN), request.access
        # The shared daemon would do the work outside the keeper, and outlive the window.
        args = ["--no-daemon", *self.extra_args]
        if access in CONFINED:
            config |= self._sandbox(request, signals_path)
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
            args, words = ["resume", *args], [request.session_id, *words]
        return LaunchSpec((*args, "--", *words), mount_points=mount_points(request))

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

    def why_it_left(self, last_words: str) -> Failure | None:
        return sandbox_failure_in(last_words) or super().why_it_left(last_words)

    def hear(self, line: bytes, request: Request) -> Sequence[Signal]:
        return signals_in(parse_object(line) or {}, request)

    def _sandbox(self, request: Request, signals_path: str) -> JsonObject:
        temp = make_folder_beside(signals_path, self.environ)
        # By absolute paths, because the TUI's workspace roots include the user's `writable_roots`.
        rules = path_rules(request, temp, [*paths_to_hide(request), MATCHES_NOTHING])
        default_home = f"{self.environ.get('HOME') or '~'}/.codex"
        home = Path(self.environ.get("CODEX_HOME") or default_home).expanduser()
        users = _config_in(home)
        return (
            profile_config(rules, request, temp)
            | config_without(hooks_to_turn_off_in(users, home))
            | config_without_secrets(users, request.access)
            | (temp.config(request.access) if temp else {})
        )


def _config_in(codex_home: Path) -> JsonObject:
    try:
        return tomllib.loads((codex_home / "config.toml").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


def _dialog_part(lines: list[str]) -> list[str]:
    """From its question, or else from the end of the conversation above it."""
    asks = [row for row, line in enumerate(lines) if line.startswith("  Would you like to")]
    above = [row + 1 for row, line in enumerate(lines) if line[0] in "•■─"]
    return lines[(asks or above or [0])[-1] : -1]
