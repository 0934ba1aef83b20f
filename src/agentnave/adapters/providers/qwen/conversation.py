"""Following Qwen Code's turns.

Over ACP it reports no retry and no finish reason, and it joins the text of all attempts. The signs
that remain are its API client's log on stderr, and its statistics of the session.
"""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from agentnave.adapters.providers.channels.acp.conversation import UNKNOWN_USAGE
from agentnave.adapters.providers.channels.acp.errors import retrying
from agentnave.adapters.providers.channels.acp.steps import CallFailed, RpcCall, Steps
from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall, text_of
from agentnave.adapters.providers.channels.json_rpc import RequestId
from agentnave.adapters.providers.common.endings import STREAM_DROPPED
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, count_at, object_at, text_at
from agentnave.adapters.providers.qwen.guard import SHELL_TOOL, GuardedConversation
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.events import AnswerHeld, Spent, SpentSoFar, Warned
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.lines import LineSplitter
from agentnave.domain.request import Request
from agentnave.domain.usage import TOKEN_FIGURES, Usage

_STATISTICS = "qwen/status/session/stats"
_FAILED_REQUEST = re.compile(
    rb"\[log_[^\]]*\] (?:post \S+ failed with status (429|5\d\d)|connection (?:failed|timed out))"
)
# It tries this often within about 80 s. After a 429 it would then go on for over half an hour.
_MOST_ATTEMPTS = 7
_STILL_LIMITED = Failure(Reason.RATE_LIMITED, f"The API answered 429 {_MOST_ATTEMPTS} times.")
_NOTICE = re.compile(r"\u2717 \*\*(\w+) blocked\*\*: |IMPORTANT: This conversation .* compressed")
_IN_BACKGROUND = re.compile(r"Background shell started\.\nid: (\S+)")
_BAD_REPLIES = {
    "without a finish reason": STREAM_DROPPED,
    "terminated": STREAM_DROPPED,
    "Model stream ended": Failure(Reason.EMPTY_ANSWER, "The model's reply had no text."),
}
_REPEATED = Warned(
    "Qwen Code asked the model again, as it does after an output limit or a broken reply, and "
    "joined the attempts. Check that output is complete and has no repeated part."
)
_UNAWAITED = Warned("It started a subagent. One that ran in the background was not awaited.")


class QwenConversation(GuardedConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._log_lines = LineSplitter()
        self._totals: Counter[str] | None = Counter()
        """The session's statistics at the latest count. None if they are unknown."""
        self._seen = Counter[str]()
        """What was seen of the model requests since that count."""
        self._is_speaking = self._hook_blocked = False

    def configure(self, model: str | None) -> Steps:
        """The model is given as a flag, since a switch over ACP changes the user's settings."""
        if self.request.session_id:
            self._totals = None
            with suppress(CallFailed):
                self._totals = _totals_in((yield RpcCall(_STATISTICS, self._session_param())))

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        if method == "craft/drainMidTurnQueue":
            # It asks this between two model requests, and waits for the reply.
            self._count(partial(self.respond, request_id, {"messages": []}))
        elif method == "_qwencode/start_turn":
            self.respond(request_id, {"accepted": False})  # a turn of its own, for background work
        else:
            super().on_request(request_id, method, params)

    def on_update(self, kind: str, update: JsonObject) -> None:
        meta, text = object_at(update, "_meta"), text_at(update, "content", "text")
        if "parentToolCallId" in meta:
            if kind.startswith("tool_call"):
                self.on_subagents_tool_update(update)
        elif "usage" in meta:
            self._on_reply_ended(object_at(meta, "usage"))
        elif meta.get("source") == "background_task_completed":
            self.unawaited.end(text_at(meta, "backgroundTask", "taskId"))
        elif "stopHookLoop" in meta:
            self.emit(AnswerHeld())
        elif notice := not self._is_speaking and _NOTICE.match(text):
            self._on_notice(notice[1], text)
        elif "qwenDiscreteMessage" not in meta:
            self._is_speaking |= kind == "agent_message_chunk" and bool(text)
            super().on_update(kind, update)

    def _on_notice(self, hook: str | None, text: str) -> None:
        if hook == "UserPromptSubmit":
            self.give_up(Failure(Reason.REFUSED, text, hint="Ask the user about that hook."))
        self._hook_blocked = hook == "PreToolUse"
        self._seen["compactions"] += hook is None

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        was_blocked, self._hook_blocked = self._hook_blocked, False
        return was_blocked or super().is_denial(call, ending)

    def on_tool_update(self, update: JsonObject) -> None:
        call = self.calls.get(text_at(update, "toolCallId"))
        if call and call.name == SHELL_TOOL and (began := _IN_BACKGROUND.match(text_of(update))):
            self.unawaited.begin(began[1], call.command)
        super().on_tool_update(update)

    def on_tool_completed(self, call: AcpToolCall) -> None:
        if call.name == "agent":
            self.emit(_UNAWAITED)

    def receive_stderr(self, chunk: bytes) -> None:
        for line in self._log_lines.feed(chunk):
            if (failed := _FAILED_REQUEST.match(line)) and self.takes_questions():
                self._on_failed_request(int(failed[1] or 503), b"no more retries" in line)

    def _on_failed_request(self, status: int, is_clients_last: bool) -> None:
        self._seen.update(failures=1, attempts=int(is_clients_last))
        # Some requests run beside the reply, and a retry would discard its text.
        if not self._is_speaking:
            self.emit(retrying(failure_from("", status=status), self._seen["failures"]))
            if status == 429 and is_clients_last and self._seen["attempts"] == _MOST_ATTEMPTS:
                self.give_up(_STILL_LIMITED)

    def _on_reply_ended(self, usage: JsonObject) -> None:
        self._is_speaking = False
        self.close_message()
        figures = (count_at(usage, key) or 0 for key in _REPLY_FIGURES)
        self._seen.update(dict(zip(_FIGURES, figures, strict=True)), replies=1)
        self.emit(SpentSoFar(_usage_of(self._seen)))

    def on_prompt_result(self, result: JsonObject) -> None:
        self._count(partial(super().on_prompt_result, result), is_answer=not self.interrupted)

    def on_prompt_error(self, error: JsonObject) -> None:
        self._count(partial(super().on_prompt_error, error))

    def failure_in(self, error: JsonObject) -> Failure:
        details = text_at(error, "data", "details")
        bad = (failure for words, failure in _BAD_REPLIES.items() if words in details)
        return next(bad, None) or super().failure_in(error)

    def _count(self, then: Callable[[], None], *, is_answer: bool = False) -> None:
        def on_reply(statistics: JsonObject) -> None:
            self._report(_totals_in(statistics), is_answer)
            self._seen, self._is_speaking = Counter[str](), False
            then()

        self.call(_STATISTICS, self._session_param(), on_reply, on_reply)

    def _report(self, totals: Counter[str] | None, is_answer: bool) -> None:
        before, self._totals, seen = self._totals, totals, self._seen
        if before is None or totals is None:
            self.emit(UNKNOWN_USAGE)
            return
        spent = totals - before
        unseen = spent["replies"] - seen["replies"] - seen["compactions"]
        # A reply that broke off is counted without its tokens.
        lacks_tokens = not spent["total"] or (unseen > 0 and spent["total"] <= seen["total"])
        if spent["replies"] and lacks_tokens:
            self.emit(Spent(Usage(spent["replies"]), TOKEN_FIGURES))
        elif spent["replies"]:
            self.emit(Spent(_usage_of(spent)))
        if is_answer and seen["replies"] and (unseen > 0 or spent["errors"] > seen["attempts"]):
            self.emit(_REPEATED)

    def _session_param(self) -> JsonObject:
        return {"sessionId": self.session_id}


_FIGURES = ("prompt", "cached", "total")
_REPLY_FIGURES = ("inputTokens", "cachedReadTokens", "totalTokens")


def _totals_in(statistics: JsonObject) -> Counter[str] | None:
    if "models" not in statistics:
        return None
    totals = Counter[str]()
    for model in object_at(statistics, "models").values():
        api = object_at(model, "api")
        made, failed = count_at(api, "totalRequests") or 0, count_at(api, "totalErrors") or 0
        totals.update(errors=failed, replies=made - failed)
        totals.update({name: count_at(model, "tokens", name) or 0 for name in _FIGURES})
    return totals


def _usage_of(counts: Counter[str]) -> Usage:
    read, cached, total = (counts[name] for name in _FIGURES)
    if not cached <= read <= total:
        return Usage(counts["replies"])
    return Usage(counts["replies"], None, read - cached, cached, total - read)
