"""What the drivers of Claude Code and CodeBuddy share: flags, checks and probes."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from agentnave.adapters.providers.channels.stream_json.lines import control_request
from agentnave.adapters.providers.common.arguments import check_choice, option_flags, refuse_flags
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    encode_line,
    object_at,
    parse_objects,
)
from agentnave.application.ports.driver import Probe
from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.provider import OptionKind, ProbeResult, Profile
from agentnave.domain.request import OptionValue, Request

OPTIONS: Mapping[str, OptionKind] = dict.fromkeys(
    ("model", "effort", "agent", "permission_mode", "fallback_model"), OptionKind.TEXT
)

CHANNEL = ("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
_MODES: Mapping[OptionValue, Access | None] = {
    **dict.fromkeys(("default", "manual", "dontAsk", "plan")),
    "acceptEdits": Access.EDIT,
    "auto": Access.FULL,
    "bypassPermissions": Access.FULL,
}
_AGREEING_MODE = {
    Access.EDIT: "acceptEdits",
    Access.ASK: "acceptEdits",
    Access.FULL: "bypassPermissions",
}
_ACCESS_FLAGS = (
    *("--permission-mode", "--dangerously-skip-permissions", "--tools", "--settings"),
    *("--allowedTools", "--allowed-tools", "--add-dir", "--worktree", "-w"),
)


class StreamJsonDriver:
    profile: ClassVar[Profile]
    own_access_flags: ClassVar[tuple[str, ...]]
    """More flags with which an operator would undo a level, or be overruled by it."""
    config_folder: ClassVar[tuple[str, str]]
    """The variable that moves it, and where it is otherwise."""

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self.extra_args = tuple(extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return _MODES.get(options.get("permission_mode", ""))

    def check(self, request: Request, directory: Directory) -> None:
        # A mode that is unknown here might be one that allows everything.
        check_choice(request, "permission_mode", map(str, _MODES))
        mode, access = request.option("permission_mode"), request.access
        if access is not Access.INHERIT and mode not in (None, _AGREEING_MODE.get(access)):
            raise InvalidRequest(
                f'permission_mode "{mode}" conflicts with access "{access}"; drop permission_mode'
            )
        if access in CONFINED:
            refuse_flags(request, self.extra_args, (*_ACCESS_FLAGS, *self.own_access_flags))

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        if not re.fullmatch(r"[\w:-]+", session_id):
            return None
        return FilePattern(*self.config_folder, f"projects/*/{session_id}.jsonl")

    def arguments(self, request: Request, *own: str) -> tuple[str, ...]:
        options = option_flags(request, skip=("permission_mode",))
        if request.access is Access.INHERIT and (mode := request.option("permission_mode")):
            options.append(f"--permission-mode={mode}")
        resume = [f"--resume={request.session_id}"] if request.session_id else []
        # Of two values for a flag the last counts, and the caller's choice outranks a default.
        return (*CHANNEL, *self.extra_args, *own, *options, *resume)

    def greeting_probe(self, parse: Callable[[JsonObject], ProbeResult], *args: str) -> Probe:
        """Asks the CLI to `initialize`, which it answers with its models and its account."""
        return Probe(
            LaunchSpec((*CHANNEL, "--strict-mcp-config", *args)),
            lambda output: parse(found) if (found := _greeting(output.stdout)) else ProbeResult(),
            stdin=encode_line(control_request("probe", "initialize")),
            is_complete=lambda stdout: '"control_response"' in stdout.rpartition("\n")[0],
        )


def _greeting(stdout: str) -> JsonObject:
    replies = (object_at(line, "response", "response") for line in parse_objects(stdout))
    return next(filter(None, replies), JsonObject())
