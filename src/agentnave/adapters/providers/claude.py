"""Claude Code, over stream-json."""

from collections.abc import Mapping, Sequence

from agentnave.adapters.providers.claude_conversation import ClaudeConversation
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.provider import Abilities, Commands, Interrupt, OptionKind, Profile
from agentnave.domain.request import OptionValue, Request

_CHANNEL = ("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
_ACCESS_ARGS = {
    Access.READ_ONLY: ("--permission-mode=dontAsk", "--tools=Read,Grep,Glob"),
    Access.EDIT: ("--permission-mode=acceptEdits", "--tools=Read,Grep,Glob,Edit,Write"),
    Access.ASK: ("--permission-mode=acceptEdits",),
    Access.FULL: ("--permission-mode=acceptEdits",),
    Access.INHERIT: (),
}


class ClaudeDriver:
    profile = Profile(
        name="claude",
        executable="claude",
        options={
            **dict.fromkeys(
                ("model", "effort", "agent", "permission_mode", "fallback_model"), OptionKind.TEXT
            ),
            "max_budget_usd": OptionKind.AMOUNT,
        },
        access={
            Access.READ_ONLY: Commands.NEVER,
            Access.EDIT: Commands.NEVER,
            Access.ASK: Commands.ON_APPROVAL,
            Access.FULL: Commands.ALWAYS,
            Access.INHERIT: Commands.AS_CONFIGURED,
        },
        abilities=Abilities(True, Interrupt.COMPLETE, switch_model=True, resume_elsewhere=True),
        sign_in="run `claude auth login`",
        tested_version="2.1.358",
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._extra_args = tuple(extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        mode = options.get("permission_mode")
        return Access.FULL if mode in ("bypassPermissions", "auto") else None

    def check(self, request: Request, directory: Directory) -> None:
        pass

    def open(self, request: Request) -> Conversation:
        args = [*_CHANNEL, "--permission-prompt-tool=stdio", *_ACCESS_ARGS[request.access]]
        args += [f"--{key.replace('_', '-')}={request.option(key)}" for key in request.options]
        if request.session_id:
            args.append(f"--resume={request.session_id}")
        return ClaudeConversation(LaunchSpec((*args, *self._extra_args)), request)

    def probes(self) -> Sequence[Probe]:
        return ()

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        return None
