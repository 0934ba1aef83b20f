"""Qwen Code, over `qwen --acp`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from agentnave.adapters.providers.channels.acp.probes import available_models, session_probe
from agentnave.adapters.providers.channels.acp.session_search import listed_sessions
from agentnave.adapters.providers.common.arguments import option_flags, refuse_flags
from agentnave.adapters.providers.common.levels import CONFINED, EVERY_LEVEL
from agentnave.adapters.providers.common.sandbox import sandbox_for
from agentnave.adapters.providers.qwen import launch
from agentnave.adapters.providers.qwen.conversation import QwenConversation
from agentnave.adapters.providers.qwen.guard import SHELL_TOOL
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import Directory, FilePattern
from agentnave.application.ports.session_search import Search
from agentnave.domain.access import Access
from agentnave.domain.provider import Abilities, Interrupt, OptionKind, Profile
from agentnave.domain.request import OptionValue, Request

_LOOSENING_FLAGS = ("--yolo", "-y", "--approval-mode", "--bare", "--worktree")
_READ_INSTRUCTIONS = (
    "--append-system-prompt=The project's instructions were not loaded. "
    "First read QWEN.md and AGENTS.md in the working directory, if they exist."
)


class QwenDriver:
    profile = Profile(
        name="qwen",
        executable="qwen",
        options={"model": OptionKind.TEXT},
        access=EVERY_LEVEL,
        uses_our_sandbox=True,
        abilities=Abilities(interrupt=Interrupt.COMPLETE),
        sign_in="run `qwen` and enter /auth",
        budgets=frozenset({"tool_calls", "tokens"}),
        tested_version="0.24.4",
        shell_tool=SHELL_TOOL,
        # 0.23.0 takes variables from a project's files, which leads out of the sandbox.
        oldest_version="0.24.4",
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._extra_args = tuple(extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        if request.access in CONFINED:
            refuse_flags(request, self._extra_args, _LOOSENING_FLAGS)

    def open(self, request: Request) -> Conversation:
        is_confined, args = request.access in CONFINED, [*option_flags(request), *self._extra_args]
        if request.access is not Access.INHERIT:
            args += launch.LEVEL_ARGS
        if is_confined and not any(arg.startswith("--append-system-prompt") for arg in args):
            args.append(_READ_INSTRUCTIONS)
        args += (f"--include-directories={folder}" for folder in request.options.extra_dirs)
        spec = launch.spec_for(args, is_confined=is_confined)
        if sandbox := sandbox_for(request, launch.STAND_IN):
            spec = replace(spec, env={**spec.env, **launch.SANDBOX_VARIABLES}, sandbox=sandbox)
        return QwenConversation(spec, request)

    def probes(self) -> Sequence[Probe]:
        spec = launch.spec_for(self._extra_args, is_confined=False)
        return [session_probe(spec, models_of=lambda session: available_models(session, "name"))]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        if not re.fullmatch(r"[0-9a-f-]{36}", session_id):
            return None
        return FilePattern("QWEN_HOME", "~/.qwen", f"projects/*/chats/{session_id}.jsonl")


def search(extra_args: Sequence[str], cwd: str, _count: int) -> Search:
    return listed_sessions(launch.spec_for(extra_args, is_confined=False), cwd)
