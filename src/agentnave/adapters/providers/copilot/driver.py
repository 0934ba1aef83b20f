"""GitHub Copilot CLI, over `copilot --acp`."""

import re
from collections.abc import Mapping, Sequence

from agentnave.adapters.providers.channels.acp.probes import session_probe
from agentnave.adapters.providers.channels.acp.session_search import listed_sessions
from agentnave.adapters.providers.common.arguments import check_choice, refuse_flags
from agentnave.adapters.providers.common.levels import CONFINED, EVERY_LEVEL
from agentnave.adapters.providers.copilot.access import LOOSENING_FLAGS, confined
from agentnave.adapters.providers.copilot.conversation import CopilotConversation
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.application.ports.session_search import Search
from agentnave.domain.access import Access
from agentnave.domain.provider import Abilities, Interrupt, OptionKind, Profile
from agentnave.domain.request import OptionValue, Request

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class CopilotDriver:
    profile = Profile(
        name="copilot",
        executable="copilot",
        options={"model": OptionKind.TEXT, "effort": OptionKind.TEXT},
        access=EVERY_LEVEL,
        uses_our_sandbox=True,
        abilities=Abilities(interrupt=Interrupt.COMPLETE, switch_model=True),
        sign_in="run `copilot login`, or set COPILOT_GITHUB_TOKEN",
        budgets=frozenset({"tool_calls", "tokens"}),
        tested_version="1.0.102",
        oldest_version="1.0.88",
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._extra_args = tuple(extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        check_choice(request, "effort", _EFFORTS)
        if request.access in CONFINED:
            refuse_flags(request, self._extra_args, LOOSENING_FLAGS)

    def open(self, request: Request) -> Conversation:
        effort = request.option("effort")
        spec = _spec(*([f"--reasoning-effort={effort}"] if effort else ()), *self._extra_args)
        if request.access in CONFINED:
            spec = confined(spec, request)
        return CopilotConversation(spec, request)

    def probes(self) -> Sequence[Probe]:
        return [session_probe(_spec(*self._extra_args))]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        if not re.fullmatch(r"[\w-]+", session_id):
            return None
        return FilePattern("COPILOT_HOME", "~/.copilot", f"session-state/{session_id}/events.jsonl")


def search_sessions(extra_args: Sequence[str], cwd: str, _count: int) -> Search:
    return listed_sessions(_spec(*extra_args), cwd)


def _spec(*args: str) -> LaunchSpec:
    return LaunchSpec(("--acp", *args))
