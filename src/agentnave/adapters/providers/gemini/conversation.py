"""Following Gemini CLI's turns, and the model's replies within each."""

import re
from dataclasses import dataclass, replace

from agentnave.adapters.providers.channels.acp.conversation import UNKNOWN_USAGE, AcpConversation
from agentnave.adapters.providers.channels.acp.endings import MAY_BE_CUT_OFF
from agentnave.adapters.providers.channels.acp.errors import failure_of, retrying, status_of
from agentnave.adapters.providers.channels.acp.steps import GiveUp, RpcCall, Steps
from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall, error_of
from agentnave.adapters.providers.common.endings import STREAM_DROPPED
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    list_at,
    object_at,
    text_at,
)
from agentnave.adapters.providers.gemini import endings
from agentnave.adapters.providers.gemini.access import (
    as_it_runs,
    is_denied_by_level,
    least_access_for,
)
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import AnswerHeld, Described, Spent, SpentSoFar, Warned
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Grant
from agentnave.domain.provider import is_older
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolCall, ToolKind
from agentnave.domain.usage import TOKEN_FIGURES, Usage

SIGN_IN_DIALOG = "Please visit the following URL to authorize"

_DENIAL = re.compile(r'Tool execution for ".{0,200}" denied by policy')
_OUTSIDE = re.compile(r'Path not in workspace(?:: Attempted path "(.*?)" resolves)?')
_RETRY = re.compile(r"\[Retry (\d{1,4})/(\d{1,4})\] (.*)", re.DOTALL)
_MODE_NOTICE = re.compile(r"\[MODE_UPDATE\] \w+")
_UNCLASSIFIED = 500
# Gemini's models write at most 65,536 tokens in a reply, thoughts included.
_NEAR_OUTPUT_LIMIT = 65_000
# Up to 0.61 it may wipe the session that it loads, or replay its answers into the next one.
_MAY_RESUME_FROM, _RESUMES_FROM = "0.62.0", "0.72.0"
_UNTRIED_RESUME = Warned(
    f"Gemini CLI before {_RESUMES_FROM} may lose the session that it resumes, or repeat an earlier "
    "answer. Check the output, and ask the user to update gemini."
)
_CANNOT_RESUME = Failure(
    Reason.CLI_MISMATCH,
    f"Gemini CLI before {_MAY_RESUME_FROM} cannot resume a session safely.",
    hint="Start anew, without session_id; or ask the user to update gemini.",
)


@dataclass(slots=True)
class _Reply:
    """The model's latest reply."""

    has_text: bool = False
    has_ended: bool = False
    """Its token counts have come, which they do along with its finish reason."""
    earlier_fault: Failure | None = None
    """What was wrong with the attempt before it."""
    is_last_attempt: bool = False


@dataclass(slots=True)
class _GeminiTurn:
    reply: _Reply
    model_was_active: bool = False
    has_held_answer: bool = False
    requests: int = 0
    tokens: int = 0
    """Of those requests, input and output."""
    context: int = 0
    """The tokens in the conversation after the last of them."""
    growth: int = 0
    """How many tokens that request added to the conversation."""


class GeminiConversation(AcpConversation):
    stop_reasons = endings.STOP_REASONS

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._grant = Grant.of(request)
        self._turn = _GeminiTurn(_Reply())

    def receive(self, line: bytes) -> None:
        if not self.session_id and not line.startswith(b"{") and SIGN_IN_DIALOG.encode() in line:
            self.end_turn(Failure(Reason.NOT_SIGNED_IN, "Gemini CLI asks to sign in with Google."))
        else:
            super().receive(line)

    def resume(self, session_id: str) -> Steps:
        if is_older(self.stated_version(), _MAY_RESUME_FROM):
            raise GiveUp(_CANNOT_RESUME)
        if is_older(self.stated_version(), _RESUMES_FROM):
            self.emit(_UNTRIED_RESUME)
        yield from super().resume(session_id)

    def configure(self, model: str | None) -> Steps:
        if self.request.access is Access.FULL:
            yield RpcCall("session/set_mode", {"sessionId": self.session_id, "modeId": "yolo"})
        yield from super().configure(model)

    def set_model(self, model: str) -> Steps:
        yield RpcCall("session/set_model", {"sessionId": self.session_id, "modelId": model})
        self.emit(Described(model=model))

    # Tool calls

    def tool_name(self, update: JsonObject) -> str:
        name, separator, _ = text_at(update, "toolCallId").rpartition("__")
        return name if separator else super().tool_name(update)

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        # Its file tools keep to the workspace at any level; under `full` the shell can go on.
        if _OUTSIDE.match(error_of(ending)):
            return call.kind == "edit" and self.request.access is not Access.FULL
        return _DENIAL.match(error_of(ending)) is not None

    def is_users_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        is_by_policy = _DENIAL.match(error_of(ending)) is not None
        return is_by_policy and not is_denied_by_level(call.name, self._grant)

    def least_access(self, call: AcpToolCall) -> Access | None:
        if call.paths and not call.asked and not is_denied_by_level(call.name, self._grant):
            return Access.ASK  # it is outside the workspace, where only a command can write
        return super().least_access(call) or least_access_for(call.name, self._grant)

    def on_tool_update(self, update: JsonObject) -> None:
        if (outside := _OUTSIDE.match(error_of(update))) and outside[1]:
            update = {**update, "locations": [{"path": outside[1]}]}
        super().on_tool_update(update)

    def describe(self, call: AcpToolCall) -> ToolCall:
        described = super().describe(call)
        if described.kind is ToolKind.COMMAND:
            command = self.subject(call)  # its title is the whole command
            return replace(described, detail=command, command=command, cli_objects=False)
        # Our policy file makes it ask about every edit and every command.
        return replace(described, cli_objects=described.kind is not ToolKind.EDIT)

    def output_in(self, call: AcpToolCall, ending: JsonObject) -> str:
        output = super().output_in(call, ending)
        if call.kind != "execute":
            return output
        # It is the screen of a terminal, whose rows are filled with spaces.
        return "\n".join(row.rstrip(" ") for row in output.split("\n"))

    def take_passes(self) -> list[str]:
        return [as_it_runs(command) for command in super().take_passes()]

    # The model's replies

    def on_update(self, kind: str, update: JsonObject) -> None:
        turn, text = self._turn, text_at(update, "content", "text")
        if kind == "agent_thought_chunk" and (retry := _RETRY.match(text)):
            self._on_retry(int(retry[1]), int(retry[2]), retry[3])
        elif kind == "agent_thought_chunk":
            self._on_model_output()
        elif kind == "agent_message_chunk":
            if _MODE_NOTICE.fullmatch(text):
                return
            if object_at(update, "_meta").get("reset") is True:
                self.close_message()  # a broken stream starts again from its first word
            self._on_model_output()
            turn.reply.has_text |= bool(text)
        elif kind == "usage_update":
            self._on_model_output()
            turn.reply.has_ended = True
            turn.requests += 1
            used = count_at(update, "used") or 0
            turn.tokens += used
            turn.growth, turn.context = used - turn.context, used
            if used:  # it does not say how much of that is cached, or output
                self.emit(SpentSoFar(Usage(turn.requests, input_tokens=turn.tokens)))
        elif kind in ("tool_call", "tool_call_update"):
            turn.reply, turn.model_was_active = _Reply(), True
            if kind == "tool_call" and self.tool_name(update) == "invoke_agent":
                # The turn's figures omit a subagent's.
                self.emit(Spent(Usage(), TOKEN_FIGURES, is_open_ended=True))
        super().on_update(kind, update)

    def _on_model_output(self) -> None:
        """A reply that follows another with no tool call between was asked for by a hook."""
        turn = self._turn
        turn.model_was_active = True
        if turn.reply.has_ended:
            if turn.reply.has_text:
                self.emit(AnswerHeld())
                turn.has_held_answer = True
            turn.reply = _Reply()

    def _on_retry(self, attempt: int, most_attempts: int, cause: str) -> None:
        turn = self._turn
        fault = endings.INVALID_REPLIES.get(cause.partition(".")[0])
        if not fault:
            self._on_model_output()  # the request that failed may be one that a hook asked for
        self.emit(retrying(fault or failure_from(cause), attempt))
        if not fault:
            fault = STREAM_DROPPED if turn.reply.has_text else turn.reply.earlier_fault
        turn.reply = _Reply(earlier_fault=fault, is_last_attempt=attempt + 1 >= most_attempts)

    # The end

    def on_prompt_result(self, result: JsonObject) -> None:
        self._report(object_at(result, "usage"))
        used = list_at(result, "_meta", "quota", "model_usage")
        if model := text_at(used[-1] if used else None, "model"):
            self.emit(Described(model=model))
        if text_at(result, "stopReason") == "end_turn" and not self.interrupted:
            self.end_turn(self._judge_last_reply(result))
        else:
            super().on_prompt_result(result)

    def _judge_last_reply(self, result: JsonObject) -> Failure | None:
        turn, reply = self._turn, self._turn.reply
        counted = count_at(result, "_meta", "quota", "token_count", "input_tokens")
        if not reply.has_text:
            if turn.has_held_answer and reply.earlier_fault is endings.EMPTY_REPLY:
                return None  # it had nothing to add to its answer
            is_silent = not turn.model_was_active and counted == 0
            return reply.earlier_fault or (endings.NO_REPLY if is_silent else None)
        # Version 0.58 has no `usage`, and counts tokens only for the whole turn.
        is_counted = reply.has_ended if "usage" in result else counted != 0
        fault = reply.earlier_fault if reply.is_last_attempt else None
        if fault is STREAM_DROPPED and not is_counted:
            return fault
        if not is_counted:
            self.emit(MAY_BE_CUT_OFF)
        elif fault is endings.INVALID_CALL:
            self.emit(endings.MAY_END_IN_INVALID_CALL)
        elif self._most_written_last(object_at(result, "usage")) >= _NEAR_OUTPUT_LIMIT:
            self.emit(endings.MAY_BE_AT_OUTPUT_LIMIT)
        return None

    def _most_written_last(self, usage: JsonObject) -> int:
        """An upper bound for the last reply's tokens, since `usage` is of the whole turn."""
        written = min(count_at(usage, "outputTokens") or 0, self._turn.growth)
        return written + (count_at(usage, "thoughtTokens") or 0)

    def on_prompt_error(self, error: JsonObject) -> None:
        self._report({})
        super().on_prompt_error(error)

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        self._turn = _GeminiTurn(_Reply())
        super().end_turn(failure, structured)

    def _report(self, usage: JsonObject) -> None:
        turn = self._turn
        read, written = count_at(usage, "inputTokens"), count_at(usage, "outputTokens")
        cached = count_at(usage, "cachedReadTokens") or 0
        if not read or written is None or cached > read:
            if turn.requests:
                self.emit(UNKNOWN_USAGE)  # it gives no figures for a cancelled or failed turn
        elif read + written < turn.tokens:
            # Its total leaves out a reply that was retried, or that a hook went on from.
            self.emit(Spent(Usage(turn.requests), TOKEN_FIGURES))
        else:
            written += count_at(usage, "thoughtTokens") or 0
            self.emit(Spent(Usage(turn.requests or None, None, read - cached, cached, written)))

    def failure_in(self, error: JsonObject) -> Failure:
        status = status_of(error)
        if status != _UNCLASSIFIED:
            return failure_of(error, status=status)
        if error.get("message") == "terminated":
            return STREAM_DROPPED  # Node's word for a connection that closed in mid-reply
        # Every error without a status gets this one, a spent quota and an unknown model included.
        failure = failure_of(error)
        if failure.reason is Reason.UNKNOWN:
            return replace(failure, reason=Reason.PROVIDER_UNAVAILABLE)
        return failure
