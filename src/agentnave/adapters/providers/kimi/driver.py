"""Kimi Code, over `kimi acp` and a preloaded script that lasts for one run."""

import re
from collections.abc import Mapping, Sequence

from agentnave.adapters.providers.channels.acp.probes import session_probe
from agentnave.adapters.providers.channels.acp.session_search import listed_sessions
from agentnave.adapters.providers.channels.acp.sessions import models_in
from agentnave.adapters.providers.common.levels import CONFINED, EVERY_LEVEL
from agentnave.adapters.providers.common.sandbox import sandbox_for
from agentnave.adapters.providers.common.scripts import shipped_script
from agentnave.adapters.providers.kimi.conversation import KimiConversation
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import (
    AddedWords,
    Directory,
    FilePattern,
    LaunchSpec,
    Variable,
)
from agentnave.application.ports.sandbox import StandInShell
from agentnave.application.ports.session_search import Search
from agentnave.domain.access import Access
from agentnave.domain.provider import (
    Abilities,
    Interrupt,
    OptionKind,
    Profile,
)
from agentnave.domain.request import OptionValue, Request

_STAND_IN = StandInShell(
    variables=("KIMI_AGENTNAVE_SHELL",), tool_variable="", wrapping=r"cd '(?:[^']|'\\'')*' && (.*)"
)
# The script's path is not known yet, so Node gets one line that finds it in a variable.
# `%3F.` is `?.`: a launcher may run on a Node that is too old for the script, and must not fail.
_LOAD_THE_SCRIPT = AddedWords(
    "--import=data:text/javascript,"
    "process.getBuiltinModule%3F.('module').createRequire('/')(process.env.KIMI_AGENTNAVE_SCRIPT)"
)


class KimiDriver:
    profile = Profile(
        name="kimi",
        executable="kimi",
        options={"model": OptionKind.TEXT, "effort": OptionKind.TEXT},
        access=EVERY_LEVEL,
        uses_our_sandbox=True,
        abilities=Abilities(interrupt=Interrupt.COMPLETE, switch_model=True),
        sign_in="run `kimi login`",
        budgets=frozenset({"tool_calls", "tokens"}),
        tested_version="2.1.0",
        shell_tool="Bash",
        oldest_version="2.1.0",
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._args = ("acp", *extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        """No flag or option of `kimi acp` widens a level."""

    def open(self, request: Request) -> Conversation:
        env: dict[str, Variable] = {
            "NODE_OPTIONS": _LOAD_THE_SCRIPT,
            "KIMI_AGENTNAVE_SCRIPT": shipped_script("kimi", "preload.cjs"),
            "KIMI_AGENTNAVE_ASK": "1" if request.access in CONFINED else "0",
        }
        spec = LaunchSpec(self._args, env, sandbox=sandbox_for(request, _STAND_IN))
        return KimiConversation(spec, request)

    def probes(self) -> Sequence[Probe]:
        spec = LaunchSpec(self._args)
        return [session_probe(spec, models_of=lambda session: models_in(session).values())]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        if not re.fullmatch(r"[\w-]+", session_id):
            return None
        journal = f"sessions/*/{session_id}/agents/main/wire.jsonl"
        return FilePattern("KIMI_CODE_HOME", "~/.kimi-code", journal)


def search_sessions(extra_args: Sequence[str], cwd: str, _count: int) -> Search:
    return listed_sessions(LaunchSpec(("acp", *extra_args)), cwd)
