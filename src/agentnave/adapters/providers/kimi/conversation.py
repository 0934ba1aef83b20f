"""Kimi Code's turns. Over ACP a failed one ends like any other, so the reports decide."""

import re
from dataclasses import dataclass

from agentnave.adapters.providers.channels.acp.conversation import UNKNOWN_USAGE
from agentnave.adapters.providers.channels.acp.endings import MAY_BE_CUT_OFF
from agentnave.adapters.providers.channels.acp.errors import retrying
from agentnave.adapters.providers.channels.acp.sessions import (
    bad_option,
    config_option,
    models_in,
    require_listed,
)
from agentnave.adapters.providers.channels.acp.steps import GiveUp, Steps
from agentnave.adapters.providers.common.endings import (
    CONTENT_FILTER,
    STREAM_DROPPED,
    TOKEN_LIMIT,
    Endings,
    failure_of_ending,
)
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    amount_at,
    count_at,
    object_at,
    text_at,
)
from agentnave.adapters.providers.kimi.tools import MAIN_AGENT, KimiTools
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.events import AnswerHeld, Spent, Warned
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.request import Request
from agentnave.domain.usage import Usage

_REPORT = "_agentnave/"
_COMPACTION_NOTICE = re.compile(
    r"Compacting conversation context(…| with instruction: .*)|Compaction cancelled\."
    r"|Compaction is blocked by the current turn; .*|Compaction completed\.\n- Messages .*",
    re.DOTALL,
)
_FINISH_REASONS: Endings = {
    "completed": None,
    "tool_calls": None,
    "truncated": TOKEN_LIMIT,
    "filtered": CONTENT_FILTER,
}
_REASONS = {
    "provider.connection_error": Reason.PROVIDER_UNAVAILABLE,
    "provider.overloaded": Reason.PROVIDER_UNAVAILABLE,
    "provider.filtered": Reason.REFUSED,
    "context.overflow": Reason.LIMIT_REACHED,
    "loop.max_steps_exceeded": Reason.LIMIT_REACHED,
}
_EMPTY_REPLY = "APIEmptyResponseError"
_USE_NPM = "ask the user to install the tested version of @moonshot-ai/kimi-code with npm"
_CANNOT_CONFINE = Failure(
    Reason.CLI_MISMATCH,
    "This build of Kimi Code cannot be made to ask before it acts, so the level cannot hold.",
    hint=f"Use another provider, or {_USE_NPM}.",
)
_NO_REPORTS = Warned(
    "This build of Kimi Code hides a model's errors, so output may be cut off. "
    f"Check it, and {_USE_NPM}."
)


@dataclass(slots=True)
class _Step:
    """The main agent's latest model request."""

    has_text: bool = False
    is_counted: bool = False
    ending: JsonObject | None = None


class KimiConversation(KimiTools):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._has_script = False
        self._step: _Step | None = None
        self._turn_end: JsonObject = {}

    # The handshake

    def open_session(self) -> Steps:
        if self.request.access in CONFINED and not self._has_script:
            raise GiveUp(_CANNOT_CONFINE)
        yield from super().open_session()

    def resume(self, session_id: str) -> Steps:
        # It would resume a session from anywhere, and then work in the session's old directory.
        yield from require_listed(session_id, self.request.cwd)
        yield from super().resume(session_id)

    def set_model(self, model: str) -> Steps:
        names = models_in(self.session)
        if names and model not in (*names, *names.values()):
            raise GiveUp(bad_option("model", model))  # Kimi would call it an internal error
        yield from super().set_model(model)

    def configure(self, model: str | None) -> Steps:
        # The mode is left alone: a session remembers it, and it would then hold at `inherit`.
        yield from super().configure(model)
        if effort := self.request.option("effort"):
            config_id = text_at(config_option(self.session, "thinking"), "id") or "thinking"
            yield from self.choose(config_id, effort, "effort")

    # The turn

    def on_notification(self, method: str, params: JsonObject) -> None:
        if method == f"{_REPORT}ready":
            self._has_script = True
        elif not method.startswith(_REPORT):
            super().on_notification(method, params)
        elif method == f"{_REPORT}usage":
            self._count(params)
        elif self.is_prompted:
            kind = method.removeprefix(_REPORT)
            self.on_tool_report(kind, params)
            if params.get("agentId") == MAIN_AGENT:
                self._on_own_report(kind, params)

    def _count(self, report: JsonObject) -> None:
        """Each request has a report, a subagent's and a compaction's too."""
        names = ("inputOther", "inputCacheCreation", "inputCacheRead", "output")
        fresh, stored, cached, written = (count_at(report, "usage", name) or 0 for name in names)
        if not fresh + stored + cached + written:
            self.emit(UNKNOWN_USAGE)
            return
        self.emit(Spent(Usage(1, None, fresh + stored, cached, written)))
        if self._step and report.get("agentId") == MAIN_AGENT:
            self._step.is_counted = True

    def _on_own_report(self, kind: str, report: JsonObject) -> None:
        step = self._step
        if kind == "step_started":
            if step and step.has_text and text_at(step.ending, "finishReason") == "end_turn":
                self.emit(AnswerHeld())  # a hook, or a finished task, makes the model go on
            self._leave_step()
            self._step = _Step()
        elif kind == "step_ended" and step:
            step.ending = report
        elif kind == "retry":
            delay = (amount_at(report, "delayMs") or 0) / 1000
            status = count_at(report, "statusCode")
            cause = failure_from(text_at(report, "errorMessage"), status=status, retry_after=delay)
            if cause.reason is Reason.QUOTA_EXHAUSTED:
                self.give_up(cause)  # it would wait for as long as the API says
            else:
                self.emit(retrying(cause, count_at(report, "failedAttempt")))
        elif kind == "turn_ended":
            self._turn_end = report

    def _leave_step(self) -> None:
        if self._step and self._step.has_text and not self._step.is_counted:
            self.emit(UNKNOWN_USAGE)
        self._step = None
        self.close_message()

    def on_update(self, kind: str, update: JsonObject) -> None:
        if kind == "agent_message_chunk":
            if _COMPACTION_NOTICE.fullmatch(text_at(update, "content", "text")):
                return
            if self._step:
                self._step.has_text = True
        super().on_update(kind, update)

    # The end

    def on_prompt_result(self, result: JsonObject) -> None:
        if error := object_at(self._turn_end, "error"):
            self.end_turn(_failure_of(error))
        elif result.get("stopReason") == "end_turn" and not self.interrupted:
            self.end_turn(self._judge_last_reply())
        else:
            super().on_prompt_result(result)

    def _judge_last_reply(self) -> Failure | None:
        if not self._has_script:
            self.emit(_NO_REPORTS)
            return None
        if not (self._step and (ending := self._step.ending)):
            return _NO_REPLY
        if reason := text_at(ending, "providerFinishReason"):
            return failure_of_ending(reason, _FINISH_REASONS, "finish reason")
        if not self._step.is_counted:
            return STREAM_DROPPED
        self.emit(MAY_BE_CUT_OFF)
        return None

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        self._leave_step()
        self._turn_end = {}
        self.forget_calls()
        super().end_turn(failure, structured)


_NO_REPLY = Failure(
    Reason.EMPTY_ANSWER,
    "Kimi Code ended the turn with no reply from the model.",
    hint="Ask the user whether a hook of theirs rejects prompts.",
)


def _failure_of(error: JsonObject) -> Failure:
    message = text_at(error, "message") or "Kimi Code reported an error and did not say which."
    reason = _REASONS.get(text_at(error, "code"))
    if reason is None and error.get("name") == _EMPTY_REPLY:
        reason = Reason.EMPTY_ANSWER
    return failure_from(message, status=count_at(error, "details", "statusCode"), reason=reason)
