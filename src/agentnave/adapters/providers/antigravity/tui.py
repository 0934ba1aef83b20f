"""The Antigravity CLI's TUI. Unverified: no copy of it was at hand, so the wording is a guess.

It has no known signals, so its turns end when its screen stops moving.
"""

import re
from collections.abc import Sequence

from agentnave.adapters.providers.antigravity.driver import AntigravityDriver
from agentnave.adapters.providers.common import tui as base
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.application.ports.tui import WINDOW_SESSION, Screen, ScreenState, Signal
from agentnave.domain.failure import LaunchError
from agentnave.domain.provider import Interrupt
from agentnave.domain.request import Request

_BOTTOM_LINES = 12
_BUSY = re.compile(
    r"\besc to (cancel|interrupt|stop)|\b(thinking|working|generating)(…|\.\.\.)", re.I
)
_DIALOGS = (
    ("folder trust", r"do you trust"),
    ("permission", r"do you want to proceed|requesting permission"),
    ("sign-in", r"authentication required|not signed in|select login method"),
    ("usage limit", r"quota reached|credits balance is too low"),
)
_ANY_DIALOG = re.compile("|".join(pattern for _, pattern in _DIALOGS), re.IGNORECASE)


class AntigravityTui(base.BaseTui):
    profile = base.in_terminal(
        AntigravityDriver.profile, Interrupt.COMPLETE, "print_timeout", budgets=()
    )
    signals_turns = False
    signals_interrupts = False

    def launch(self, request: Request, prompt: str | None, signals_path: str) -> LaunchSpec:
        if (request.session_id or "").startswith(WINDOW_SESSION):
            raise LaunchError(
                "antigravity does not name its conversation, so it cannot be restarted on it.",
                hint="Start a new terminal run with that model or access.",
            )
        headless = AntigravityDriver(self.extra_args).open(request.with_options(output_schema=None))
        args = [
            argument
            for argument in headless.launch_spec.args
            if not str(argument).startswith(("--input-format", "--output-format"))
        ]
        return LaunchSpec((*args, *(() if prompt is None else ("--", base.inert(prompt)))))

    def read(self, screen: Screen, prompt: str) -> ScreenState:
        echo = "".join(base.inert(prompt).split())
        bottom = base.filled_lines(screen.text)[-_BOTTOM_LINES:]
        own = [line for line in bottom if "".join(line.split()).strip(">│┃") not in echo]
        if _ANY_DIALOG.search("\n".join(own)):
            return ScreenState(dialog=base.describe_dialog(own, _DIALOGS))
        return ScreenState(is_ready=bool(bottom), is_busy=any(map(_BUSY.search, own)))

    def hear(self, line: bytes, request: Request) -> Sequence[Signal]:
        return []
