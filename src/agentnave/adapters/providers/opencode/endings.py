"""Every way in which opencode ends a reply or a turn, as its plugin reports them."""

from dataclasses import replace

from agentnave.adapters.providers.common.endings import (
    CONTENT_FILTER,
    STREAM_DROPPED,
    TOKEN_LIMIT,
    Endings,
    failure_of_ending,
)
from agentnave.adapters.providers.common.error_text import LONG_WAIT_SECONDS, failure_from
from agentnave.adapters.providers.common.wire import JsonObject, amount_at, count_at, text_at
from agentnave.domain.events import AnswerHeld, Event, Failed, Warned
from agentnave.domain.failure import Failure, Reason

FINISH_REASONS: Endings = {
    "stop": None,
    "tool-calls": None,  # no answer follows, and that decides the verdict
    "length": TOKEN_LIMIT,
    "content-filter": CONTENT_FILTER,
    "error": Failure(Reason.PROVIDER_UNAVAILABLE, "The model's API ended its reply with an error."),
    "unknown": STREAM_DROPPED,
}
# An error with any other name, such as APIError or UnknownError, is judged by its status and text.
_ERRORS = {
    "MessageOutputLengthError": TOKEN_LIMIT,
    "ContentFilterError": CONTENT_FILTER,
}
_ERROR_REASONS = {
    "ProviderAuthError": Reason.NOT_SIGNED_IN,
    "ContextOverflowError": Reason.LIMIT_REACHED,
    "StructuredOutputError": Reason.SCHEMA_MISMATCH,
}
_NO_FINISH_REASON = Failure(
    Reason.UNKNOWN,
    "The model's replies had no finish reason that opencode knows, so it kept asking again.",
    hint="Check whether output is complete. If this happens again, use another model.",
)
_MAY_BE_CUT = "The model's reply had no finish reason that opencode knows, so it may be cut off."
_IN_PIECES = "A reply broke off and opencode asked again. output has both parts; they may overlap."


def answers_in(reply: JsonObject) -> list[Event]:
    """Keeps the text of a reply that called no tool, whatever opencode does next."""
    reason, earlier = text_at(reply, "reason"), text_at(reply, "earlier")
    if reason in ("tool-calls", "unknown"):
        return []
    pieces: list[Event] = [AnswerHeld(earlier), Warned(_IN_PIECES)] if earlier else []
    return [*pieces, AnswerHeld(text_at(reply, "text"))]


def end_of(last_reply: JsonObject) -> list[Event]:
    """What a turn's last reply means, if opencode saw nothing wrong with it."""
    reason = text_at(last_reply, "reason")
    if reason == "unknown" and last_reply.get("hasUsage"):
        # Usage comes last in a stream, so the reply is probably whole.
        text = text_at(last_reply, "earlier") + text_at(last_reply, "text")
        return [AnswerHeld(text), Warned(_MAY_BE_CUT)]
    failure = failure_of_ending(reason, FINISH_REASONS, "finish reason")
    return [Failed(failure)] if failure else []


def failure_of_error(error: JsonObject) -> Failure:
    name = text_at(error, "name")
    return _ERRORS.get(name) or failure_from(
        text_at(error, "text") or name or "opencode reported an error and did not say which.",
        status=count_at(error, "status"),
        reason=_ERROR_REASONS.get(name),
        retry_after=amount_at(error, "retryAfter"),
    )


def failure_of_giving_up(report: JsonObject, last_reply: JsonObject) -> Failure:
    """The plugin has stopped a session that would have repeated a request for ever."""
    if report.get("cause") == "unfinished":
        return _NO_FINISH_REASON if last_reply.get("hasUsage") else STREAM_DROPPED
    return _or_else(failure_of_error(report), Reason.PROVIDER_UNAVAILABLE)


def failure_of_long_wait(retry: JsonObject) -> Failure | None:
    """opencode waits for as long as the API asks, even for weeks."""
    wait = amount_at(retry, "wait") or 0
    if wait <= LONG_WAIT_SECONDS:
        return None
    return _or_else(failure_from(text_at(retry, "text"), retry_after=wait), Reason.QUOTA_EXHAUSTED)


def summary_failed(failure: Failure) -> Warned:
    return Warned(f"opencode could not compact the session after its answer: {failure.message}")


def _or_else(failure: Failure, reason: Reason) -> Failure:
    return replace(failure, reason=reason) if failure.reason is Reason.UNKNOWN else failure
