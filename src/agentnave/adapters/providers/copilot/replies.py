"""Following the model's replies, by Copilot's own session events.

Plain ACP gives `end_turn` however a turn ends, and passes off errors, notices and the words of
subagents as the model's. An event comes just before the update that is made from it. Copilot drops
events when its output backs up, so a turn whose last reply has none is never a silent success.
"""

import re
from dataclasses import dataclass

from agentnave.adapters.providers.channels.acp.background import BackgroundTasks
from agentnave.adapters.providers.channels.acp.conversation import HELLO
from agentnave.adapters.providers.channels.acp.endings import MAY_BE_CUT_OFF
from agentnave.adapters.providers.channels.acp.errors import retrying
from agentnave.adapters.providers.channels.acp.notices import ConversationWithNotices
from agentnave.adapters.providers.channels.acp.tool_call import text_of
from agentnave.adapters.providers.common.endings import (
    CONTENT_FILTER,
    STREAM_DROPPED,
    TOKEN_LIMIT,
    Endings,
    failure_of_ending,
)
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, count_at, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.events import AnswerHeld, AwaitingBackground, Described, Spent, Warned
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.request import Request
from agentnave.domain.usage import TOKEN_FIGURES, Usage

_VENDOR = "github.com/copilot"
_NOTICES = ("session.info", "session.warning", "session.error")
_EVENTS = (
    *_NOTICES,
    *("assistant.turn_start", "assistant.message_delta", "assistant.usage"),
    *("model.call_failure", "assistant.turn_retry"),
)
_FINISH_REASONS: Endings = {
    "stop": None,
    "tool_calls": None,
    "length": TOKEN_LIMIT,
    "content_filter": CONTENT_FILTER,
}
_ERROR_TYPES = {
    "authentication": Reason.NOT_SIGNED_IN,
    "quota": Reason.QUOTA_EXHAUSTED,
    "context_limit": Reason.LIMIT_REACHED,
}
_SHELL_RUNS_ON = re.compile(
    r"<command started in background with shellId: (\S+)>"
    r"|<command with shellId: (\S+) is still running.*>"
)
_SHELL_ENDED = re.compile(r"<(?:shellId: (\S+) completed .*|command with id: (\S+) stopped)>")


@dataclass(slots=True)
class _ModelRequest:
    """The latest request to the model."""

    has_text: bool = False
    finish_reason: str = ""
    retries: int = 0
    status: int | None = None
    """Of its last failed attempt."""
    failure: Failure | None = None

    @property
    def is_answer(self) -> bool:
        return self.has_text and self.finish_reason == "stop"


class CopilotReplies(ConversationWithNotices):
    hello = {**HELLO, "clientCapabilities": {"_meta": {_VENDOR: {"events": _EVENTS}}}}  # noqa: RUF012

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self.awaits_prompt = False
        """A call was refused, and the model has not been asked since."""
        self._reply = _ModelRequest()
        self._skips_chunk = False
        self._shells = BackgroundTasks()

    def labels_its_notices(self) -> bool:
        return False  # a label that no event announced is most likely the model's

    def has_model_answered(self, result: JsonObject) -> bool:
        return bool(self._reply.finish_reason)

    def on_notification(self, method: str, params: JsonObject) -> None:
        if method == f"{_VENDOR}/sessionEvent" and self.is_ours(params):
            self._on_event(text_at(params, "type"), object_at(params, "data"), "agentId" in params)
        else:
            super().on_notification(method, params)

    def _on_event(self, kind: str, data: JsonObject, is_subagents: bool) -> None:
        reply, message = self._reply, text_at(data, "message")
        self._skips_chunk = kind in _NOTICES or (is_subagents and kind == "assistant.message_delta")
        if kind == "assistant.usage":
            self.emit(_spent_on(data))
        if is_subagents:
            return
        if kind == "assistant.turn_start":
            if reply.is_answer:  # a hook makes the model go on
                self.emit(AnswerHeld())
            self._reply, self.awaits_prompt = _ModelRequest(), False
        elif kind == "assistant.usage" and text_at(data, "initiator") in ("user", "agent"):
            reply.finish_reason = text_at(data, "finishReason")
            reply.failure = reply.status = None
            self.emit(Described(model=text_at(data, "model") or None))
            if reply.is_answer and (names := self._shells.names):
                self._hold_answer_for("; ".join(names))
        elif kind == "model.call_failure":
            reply.status = count_at(data, "statusCode")
        elif kind == "assistant.turn_retry":
            reply.retries += 1
            self.emit(retrying(failure_from("", status=reply.status), reply.retries))
            self.close_message()
        elif kind == "session.warning":
            self.emit(Warned(f"Copilot says: {message}"))
        elif kind == "session.error":
            reply.failure = _failure_in(data, reply)

    def on_update(self, kind: str, update: JsonObject) -> None:
        skips, self._skips_chunk = self._skips_chunk, False
        if kind.startswith("tool_call") and text_at(update, "_meta", _VENDOR, "agentId"):
            self.on_subagents_tool_update(update)
        elif kind != "agent_message_chunk":
            self._follow_background(update)
            super().on_update(kind, update)
        elif not skips:
            self._reply.has_text = True
            super().on_update(kind, update)

    def _follow_background(self, update: JsonObject) -> None:
        # When background work ends, Copilot itself calls the tool that reads its output.
        reads_task = {"shellId", "agent_id"} & object_at(update, "rawInput").keys()
        if reads_task and update.get("kind") == "read" and self._reply.is_answer:
            self._hold_answer_for("a task that has now ended")
        call = self.calls.get(text_at(update, "toolCallId"))
        last_line = text_of(update).rpartition("\n")[2]
        if call and call.command and (shell := _SHELL_RUNS_ON.fullmatch(last_line)):
            self._shells.begin(shell[1] or shell[2], call.command)
        elif shell := _SHELL_ENDED.fullmatch(last_line):
            self._shells.end(shell[1] or shell[2])

    def _hold_answer_for(self, work: str) -> None:
        self.emit(AnswerHeld())
        self.emit(AwaitingBackground("", work))

    def failure_of_stop(self, stop_reason: str) -> Failure | None:
        reply = self._reply
        if failure := reply.failure or super().failure_of_stop(stop_reason):
            return failure
        if reply.finish_reason:
            return failure_of_ending(reply.finish_reason, _FINISH_REASONS, "finish reason")
        if reply.has_text and not self.interrupted:
            self.emit(MAY_BE_CUT_OFF)
        return None

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        self._reply, self.awaits_prompt = _ModelRequest(), False
        self._shells = BackgroundTasks()
        super().end_turn(failure, structured)


def _failure_in(error: JsonObject, reply: _ModelRequest) -> Failure:
    message, status = text_at(error, "message"), count_at(error, "statusCode") or reply.status
    if message.startswith("No response was returned"):
        return Failure(Reason.EMPTY_ANSWER, message)
    reason = _ERROR_TYPES.get(text_at(error, "errorType"))
    failure = failure_from(message, status=status, reason=reason)
    broke_off = reply.has_text and not status and failure.reason is Reason.UNKNOWN
    return STREAM_DROPPED if broke_off else failure


def _spent_on(request: JsonObject) -> Spent:
    read, written = count_at(request, "inputTokens"), count_at(request, "outputTokens")
    cached = count_at(request, "cacheReadTokens") or 0
    if not read or written is None or cached > read:
        return Spent(Usage(1), TOKEN_FIGURES)
    return Spent(Usage(1, None, read - cached, cached, written))
