"""OpenAI's Codex CLI, driven through `codex app-server`."""

from collections.abc import Mapping, Sequence

from agentnave.adapters.providers.codex.calls import SHELL
from agentnave.adapters.providers.codex.conversation import HELLO, CodexConversation, turn_text
from agentnave.adapters.providers.codex.log import LOG_FILTER
from agentnave.adapters.providers.codex.protection import mount_points
from agentnave.adapters.providers.codex.reports import account_kind, version_in
from agentnave.adapters.providers.codex.temp_folder import LAUNCH_VARIABLES
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    encode_line,
    list_at,
    object_at,
    parse_objects,
    text_at,
    value_at,
)
from agentnave.application.ports.driver import Conversation, Probe, ProbeOutput
from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.provider import (
    Abilities,
    Commands,
    Interrupt,
    ModelInfo,
    OptionKind,
    ProbeResult,
    Profile,
)
from agentnave.domain.request import OptionValue, Request

_INPUT_CHARS = limits.MIB

_HELLO_ID, _ACCOUNT_ID, _MODELS_ID = 1, 2, 3
_PROBE_MESSAGES: tuple[JsonObject, ...] = (
    {"id": _HELLO_ID, "method": "initialize", "params": HELLO},
    {"method": "initialized"},
    {"id": _ACCOUNT_ID, "method": "account/read", "params": {}},
    {"id": _MODELS_ID, "method": "model/list", "params": {}},
)


class CodexDriver:
    profile = Profile(
        name="codex",
        executable="codex",
        options={
            "model": OptionKind.TEXT,
            "effort": OptionKind.TEXT,
            "skip_git_repo_check": OptionKind.BOOLEAN,
        },
        access={
            Access.READ_ONLY: Commands.SANDBOXED,
            Access.EDIT: Commands.SANDBOXED,
            Access.ASK: Commands.ON_APPROVAL,
            Access.FULL: Commands.ALWAYS,
            Access.INHERIT: Commands.AS_CONFIGURED,
        },
        abilities=Abilities(
            steer=True, interrupt=Interrupt.TURN_ONLY, switch_model=True, resume_elsewhere=True
        ),
        sign_in="run `codex login`",
        budgets=frozenset({"tool_calls", "tokens"}),
        tested_version="0.177.3",
        oldest_version="0.152.0",
        prompt_bytes=_INPUT_CHARS,
        shell_tool=SHELL,
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._args = ("app-server", *extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        # `codex exec` has this safeguard, and the app server does not.
        if not (
            directory.in_git_repository
            or request.options.provider_options.get("skip_git_repo_check")
        ):
            raise InvalidRequest(
                "cwd is not in a Git repository; to run codex there, "
                'set provider_options {"skip_git_repo_check": true}'
            )
        if len(turn_text(request.prompt, request.options.output_schema)) > _INPUT_CHARS:
            raise InvalidRequest(
                f"codex takes at most {_INPUT_CHARS} characters, output_schema included; "
                "put the material in a file, and name that in the prompt"
            )

    def open(self, request: Request) -> Conversation:
        files = LAUNCH_VARIABLES if request.access in CONFINED else {}
        env = {"RUST_LOG": LOG_FILTER, **files}
        spec = LaunchSpec(self._args, env, mount_points=mount_points(request))
        return CodexConversation(spec, request)

    def probes(self) -> Sequence[Probe]:
        questions = b"".join(map(encode_line, _PROBE_MESSAGES))
        return (Probe(LaunchSpec(self._args), _findings, questions, _has_all_replies),)

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        """Codex names it when the thread opens."""
        return None


def _replies(stdout: str) -> dict[int | None, JsonObject]:
    messages = (message for message in parse_objects(stdout) if "method" not in message)
    return {count_at(message, "id"): object_at(message, "result") for message in messages}


def _has_all_replies(stdout: str) -> bool:
    return _replies(stdout).keys() >= {_ACCOUNT_ID, _MODELS_ID}


def _findings(output: ProbeOutput) -> ProbeResult:
    replies = _replies(output.stdout)
    account = replies.get(_ACCOUNT_ID)
    kind = account_kind(account)
    # A custom model provider needs no account, and only a request shows whether its key is good.
    needs_account = value_at(account, "requiresOpenaiAuth") is True
    return ProbeResult(
        version=version_in(replies.get(_HELLO_ID)),
        signed_in=bool(kind) if kind or needs_account else None,
        auth_source=kind,
        models=tuple(
            ModelInfo(name, _efforts(model))
            for model in list_at(replies.get(_MODELS_ID), "data")
            if (name := text_at(model, "model"))
        ),
    )


def _efforts(model: object) -> tuple[str, ...]:
    offered = list_at(model, "supportedReasoningEfforts")
    return tuple(filter(None, (text_at(effort, "reasoningEffort") for effort in offered)))
