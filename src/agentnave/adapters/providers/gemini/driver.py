"""Gemini CLI, over `gemini --acp`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from agentnave.adapters.providers.channels.acp.probes import session_probe
from agentnave.adapters.providers.common.arguments import refuse_flags
from agentnave.adapters.providers.common.levels import CONFINED, EVERY_LEVEL
from agentnave.adapters.providers.common.sandbox import sandbox_for
from agentnave.adapters.providers.gemini.access import SANDBOX_VARIABLES, STAND_IN, access_args
from agentnave.adapters.providers.gemini.conversation import SIGN_IN_DIALOG, GeminiConversation
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import (
    Argument,
    Directory,
    FilePattern,
    LaunchSpec,
)
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.permissions import Grant
from agentnave.domain.provider import (
    Abilities,
    Interrupt,
    OptionKind,
    Profile,
)
from agentnave.domain.request import OptionValue, Request

_LOOSENING_FLAGS = ("--yolo", "-y", "--approval-mode", "--admin-policy")

# With an expired Google sign-in it starts a new one and waits: in a browser, or else on stdout.
_NO_BROWSER = {"NO_BROWSER": "true"}


class GeminiDriver:
    profile = Profile(
        name="gemini",
        executable="gemini",
        options={"model": OptionKind.TEXT},
        access=EVERY_LEVEL,
        uses_our_sandbox=True,
        abilities=Abilities(interrupt=Interrupt.COMPLETE, switch_model=True),
        sign_in="run `gemini` and choose a way to sign in, or set GEMINI_API_KEY",
        budgets=frozenset({"tool_calls", "tokens"}),
        tested_version="0.72.0",
        shell_tool="run_shell_command",
        oldest_version="0.58.0",
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._extra_args = tuple(extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        if request.access in CONFINED:
            refuse_flags(request, self._extra_args, _LOOSENING_FLAGS)
        if any("," in folder for folder in request.options.extra_dirs):
            raise InvalidRequest("gemini cannot take an extra_dirs item with a comma in its path")
        if request.session_id and request.session_id.isdigit():
            raise InvalidRequest(
                "gemini takes a number as a place in its list of sessions; "
                "give the session_id of an earlier result"
            )

    def open(self, request: Request) -> Conversation:
        spec = self._spec(*access_args(Grant.of(request)))
        if sandbox := sandbox_for(request, STAND_IN):
            spec = replace(spec, env={**spec.env, **SANDBOX_VARIABLES}, sandbox=sandbox)
        return GeminiConversation(spec, request)

    def _spec(self, *args: Argument) -> LaunchSpec:
        # It does not leave on end of input while an MCP server is connected.
        return LaunchSpec(("--acp", *args, *self._extra_args), _NO_BROWSER, exits_on_eof=False)

    def probes(self) -> Sequence[Probe]:
        return [session_probe(self._spec(), sign_in_dialog=SIGN_IN_DIALOG)]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        if not re.fullmatch(r"[0-9a-f]{8}", session_id[:8]):
            return None
        chat = f".gemini/tmp/*/chats/session-*-{session_id[:8]}.jsonl"
        return FilePattern("GEMINI_CLI_HOME", "~", chat)
