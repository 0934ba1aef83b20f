"""Gemini CLI, over `gemini --acp`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from agentnave.adapters.providers.channels.acp.conversation import UNKNOWN_USAGE, AcpConversation
from agentnave.adapters.providers.channels.acp.errors import failure_of, retrying, status_of
from agentnave.adapters.providers.channels.acp.probes import handshake_probe
from agentnave.adapters.providers.channels.acp.steps import RpcCall, Steps
from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall, error_of
from agentnave.adapters.providers.common.arguments import refuse_flags
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.levels import CONFINED, WITHOUT_SANDBOX
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    list_at,
    object_at,
    text_at,
)
from agentnave.adapters.providers.gemini.access import access_args
from agentnave.application.ports.driver import Conversation, Probe
from agentnave.application.ports.launcher import (
    Argument,
    Directory,
    FilePattern,
    LaunchSpec,
)
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.events import Described, Spent
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.provider import (
    Abilities,
    Interrupt,
    ModelInfo,
    OptionKind,
    ProbeResult,
    Profile,
)
from agentnave.domain.request import OptionValue, Request
from agentnave.domain.tool_call import ToolCall, ToolKind
from agentnave.domain.usage import TOKEN_FIGURES, Usage

_LOOSENING_FLAGS = ("--yolo", "-y", "--approval-mode", "--admin-policy")

# With an expired Google sign-in it starts a new one and waits: in a browser, or else on stdout.
_NO_BROWSER = {"NO_BROWSER": "true"}
_SIGN_IN_DIALOG = "Please visit the following URL to authorize"

_DENIAL = re.compile(r'Tool execution for ".{0,200}" denied by policy')
_RETRY = re.compile(r"\[Retry (\d{1,4})/\d+\] (.*)", re.DOTALL)
_UNCLASSIFIED = 500


class GeminiDriver:
    profile = Profile(
        name="gemini",
        executable="gemini",
        options={"model": OptionKind.TEXT},
        access=WITHOUT_SANDBOX,
        abilities=Abilities(interrupt=Interrupt.COMPLETE, switch_model=True),
        sign_in="run `gemini` and choose a way to sign in, or set GEMINI_API_KEY",
        tested_version="0.72.0",
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._extra_args = tuple(extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        if request.access in CONFINED:
            refuse_flags(request, self._extra_args, _LOOSENING_FLAGS)
        if request.session_id and request.session_id.isdigit():
            raise InvalidRequest(
                "gemini takes a number as a place in its list of sessions; "
                "give the session_id of an earlier result"
            )

    def open(self, request: Request) -> Conversation:
        return _GeminiConversation(self._spec(*access_args(request.access)), request)

    def _spec(self, *args: Argument) -> LaunchSpec:
        # It does not leave on end of input while an MCP server is connected.
        return LaunchSpec(("--acp", *args, *self._extra_args), _NO_BROWSER, exits_on_eof=False)

    def probes(self) -> Sequence[Probe]:
        session = RpcCall("session/new", {"cwd": ".", "mcpServers": []})
        return [handshake_probe(self._spec(), _findings, session, sign_in_dialog=_SIGN_IN_DIALOG)]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        if not re.fullmatch(r"[0-9a-f]{8}", session_id[:8]):
            return None
        chat = f".gemini/tmp/*/chats/session-*-{session_id[:8]}.jsonl"
        return FilePattern("GEMINI_CLI_HOME", "~", chat)


def _findings(replies: Sequence[JsonObject]) -> ProbeResult:
    greeting, session = replies
    models = list_at(session, "result", "models", "availableModels")
    refused = failure_of(object_at(session, "error")).reason is Reason.NOT_SIGNED_IN
    return ProbeResult(
        version=text_at(greeting, "result", "agentInfo", "version") or None,
        signed_in=True if "result" in session else False if refused else None,
        models=tuple(ModelInfo(name) for model in models if (name := text_at(model, "modelId"))),
    )


class _GeminiConversation(AcpConversation):
    _requests = 0

    def receive(self, line: bytes) -> None:
        if not self.session_id and not line.startswith(b"{") and _SIGN_IN_DIALOG.encode() in line:
            self.end_turn(Failure(Reason.NOT_SIGNED_IN, "Gemini CLI asks to sign in with Google."))
        else:
            super().receive(line)

    def configure(self, model: str | None) -> Steps:
        if self.request.access is Access.FULL:
            yield RpcCall("session/set_mode", {"sessionId": self.session_id, "modeId": "yolo"})
        yield from super().configure(model)

    def set_model(self, model: str) -> Steps:
        yield RpcCall("session/set_model", {"sessionId": self.session_id, "modelId": model})
        self.emit(Described(model=model))

    def tool_name(self, update: JsonObject) -> str:
        name, separator, _ = text_at(update, "toolCallId").rpartition("__")
        return name if separator else super().tool_name(update)

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        # Its file tools keep to the workspace at any level; under `full` the shell can go on.
        if error_of(ending).startswith("Path not in workspace"):
            return call.kind == "edit" and self.request.access is not Access.FULL
        return _DENIAL.match(error_of(ending)) is not None

    def describe(self, call: AcpToolCall) -> ToolCall:
        described = super().describe(call)
        if described.kind is ToolKind.COMMAND:
            return replace(described, detail=self.subject(call))  # its title is the whole command
        # Our policy file makes it ask about every edit.
        return replace(described, cli_objects=described.kind is not ToolKind.EDIT)

    def on_update(self, kind: str, update: JsonObject) -> None:
        text = text_at(update, "content", "text")
        if kind == "agent_thought_chunk" and (retry := _RETRY.match(text)):
            self.emit(retrying(failure_from(retry[2]), int(retry[1])))
        if kind == "usage_update":
            self._requests += 1
        if kind == "tool_call" and self.tool_name(update) == "invoke_agent":
            self.emit(Spent(Usage(), TOKEN_FIGURES))  # the turn's figures leave out a subagent's
        if object_at(update, "_meta").get("reset") is True:
            self.close_message()  # a broken stream starts again from its first word
        if not re.fullmatch(r"\[MODE_UPDATE\] \w+", text):
            super().on_update(kind, update)

    def on_prompt_result(self, result: JsonObject) -> None:
        self._report(object_at(result, "usage"))
        used = list_at(result, "_meta", "quota", "model_usage")
        if model := text_at(used[-1] if used else None, "model"):
            self.emit(Described(model=model))
        super().on_prompt_result(result)

    def on_prompt_error(self, error: JsonObject) -> None:
        self._report({})
        super().on_prompt_error(error)

    def _report(self, usage: JsonObject) -> None:
        requests, self._requests = self._requests, 0
        read, written = count_at(usage, "inputTokens"), count_at(usage, "outputTokens")
        cached = count_at(usage, "cachedReadTokens") or 0
        if read and written is not None and cached <= read:
            written += count_at(usage, "thoughtTokens") or 0
            self.emit(Spent(Usage(requests or None, None, read - cached, cached, written)))
        elif requests:
            self.emit(UNKNOWN_USAGE)  # a cancelled or failed turn keeps its figures to itself

    def failure_in(self, error: JsonObject) -> Failure:
        status = status_of(error)
        if status != _UNCLASSIFIED:
            return failure_of(error, status=status)
        # Every error without a status gets this one, a spent quota and an unknown model included.
        failure = failure_of(error)
        if failure.reason is Reason.UNKNOWN:
            return replace(failure, reason=Reason.PROVIDER_UNAVAILABLE)
        return failure
