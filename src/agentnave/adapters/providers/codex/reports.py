"""What Codex says of errors, tokens and the account, in the domain's terms."""

from dataclasses import replace

from agentnave.adapters.providers.channels.json_rpc import INVALID_PARAMS, METHOD_NOT_FOUND
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    amount_at,
    count_at,
    object_at,
    text_at,
    value_at,
)
from agentnave.domain.events import Spent
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.usage import TOKEN_FIGURES, Usage

_REASONS = {
    "unauthorized": Reason.NOT_SIGNED_IN,
    "usageLimitExceeded": Reason.QUOTA_EXHAUSTED,
    "apiKeySpendLimitExceeded": Reason.QUOTA_EXHAUSTED,
    "projectSpendLimitExceeded": Reason.QUOTA_EXHAUSTED,
    "organizationSpendLimitExceeded": Reason.QUOTA_EXHAUSTED,
    "rateLimitExceeded": Reason.RATE_LIMITED,
    "contextWindowExceeded": Reason.LIMIT_REACHED,
    "sessionBudgetExceeded": Reason.LIMIT_REACHED,
    "modelNotFound": Reason.MODEL_NOT_FOUND,
    "serverOverloaded": Reason.PROVIDER_UNAVAILABLE,
    "internalServerError": Reason.PROVIDER_UNAVAILABLE,
    "flexUnavailable": Reason.PROVIDER_UNAVAILABLE,
    "policyCapacityUnavailable": Reason.PROVIDER_UNAVAILABLE,
    "cyberPolicy": Reason.REFUSED,
    "bioPolicy": Reason.REFUSED,
    "misalignmentPolicyViolation": Reason.REFUSED,
    "inferenceHookDenied": Reason.REFUSED,
    "tooManyDenials": Reason.PERMISSION_DENIED,
}
_ACCOUNTS = {"apiKey": "API key", "chatgpt": "ChatGPT sign-in"}


def turn_failure(error: JsonObject, resets_at: float | None = None) -> Failure:
    """`codexErrorInfo` is a word, or an object whose one value may hold an HTTP status."""
    parts = (text_at(error, "message"), text_at(error, "additionalDetails"))
    message = " ".join(filter(None, parts))
    transport = next(iter(object_at(error, "codexErrorInfo").values()), None)
    status = count_at(transport, "httpStatusCode")
    reason = _REASONS.get(text_at(error, "codexErrorInfo"))
    failure = failure_from(message, status=status, reason=reason)
    if failure.reason is Reason.QUOTA_EXHAUSTED:
        return replace(failure, resets_at=resets_at)
    if failure.reason is not Reason.UNKNOWN:
        return failure
    if message.startswith("Missing environment variable"):
        hint = "Ask the user to give AgentNave that variable: Codex's model provider needs it."
        return Failure(Reason.NOT_SIGNED_IN, message, hint=hint)
    if status is None and "httpStatusCode" in object_at(transport):
        return replace(failure, reason=Reason.PROVIDER_UNAVAILABLE)
    return failure


def call_failure(error: JsonObject) -> Failure:
    """Codex gives nearly every refused call the same code, so the wording decides."""
    message = text_at(error, "message")
    if text_at(error, "data", "input_error_code") == "input_too_large":
        return Failure(Reason.LIMIT_REACHED, message, hint="Send a shorter message.")
    is_unknown_call = error.get("code") in (METHOD_NOT_FOUND, INVALID_PARAMS)
    if is_unknown_call or message.startswith("Invalid request:") or "experimentalApi" in message:
        return Failure(Reason.CLI_MISMATCH, message.partition(", expected one of")[0])
    if "already has an active writer" in message:
        hint = "Another Codex process has that session open. Ask the user to close it, then retry."
        return Failure(Reason.UNKNOWN, message, hint=hint)
    return failure_from(message)


def reset_time(rate_limits: JsonObject) -> float | None:
    """When the last of the used-up windows opens again."""
    windows = (rate_limits.get("primary"), rate_limits.get("secondary"))
    used_up = (window for window in windows if (amount_at(window, "usedPercent") or 0) >= 100)
    return max((amount_at(window, "resetsAt") or 0 for window in used_up), default=0) or None


def account_kind(reply: object) -> str | None:
    kind = text_at(reply, "account", "type")
    return _ACCOUNTS.get(kind, kind) or None


class TokenMeter:
    """Counts each model request once, those of Codex's own sub-agents included.

    Codex repeats its last report when it resumes a thread, compacts it or learns of a rate limit.
    A repeat leaves the thread's total as it was.
    """

    def __init__(self) -> None:
        self._totals: dict[str, object] = {}

    def read(self, report: JsonObject, *, is_in_turn: bool) -> Spent | None:
        thread, total = text_at(report, "threadId"), value_at(report, "tokenUsage", "total")
        before, self._totals[thread] = self._totals.get(thread), total
        if total == before or not is_in_turn:
            return None
        last = value_at(report, "tokenUsage", "last")
        sent, cached = count_at(last, "inputTokens"), count_at(last, "cachedInputTokens")
        written = count_at(last, "outputTokens")
        if sent is None or cached is None or written is None or cached > sent:
            return Spent(Usage(), TOKEN_FIGURES)
        if not (sent or written):
            return None
        return Spent(
            Usage(input_tokens=sent - cached, cached_input_tokens=cached, output_tokens=written)
        )
