"""What a `result` of Claude Code says: what the turn spent, and why it failed."""

import re
from dataclasses import replace

from agentnave.adapters.providers.claude.endings import API_ERRORS, failure_of_result
from agentnave.adapters.providers.common.error_text import (
    LONG_WAIT_SECONDS,
    failure_from,
    reason_for_status,
)
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    amount_at,
    count_at,
    object_at,
    text_at,
)
from agentnave.domain.events import Failed, Retrying, Spent
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.usage import FIGURES, Usage

_PER_MODEL = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")
_PER_TURN = (
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "output_tokens",
)


class ResultReader:
    def __init__(self, *, resumed: bool) -> None:
        self._session_cost: float | None = None if resumed else 0
        self._api_error = ""
        self._spent_limit: JsonObject = {}

    def note_api_error(self, cause: str) -> None:
        self._api_error = cause

    def note_limit(self, limit: JsonObject) -> None:
        self._spent_limit = limit if limit.get("status") == "rejected" else {}

    def spent(self, result: JsonObject) -> Spent:
        before, self._session_cost = self._session_cost, amount_at(result, "total_cost_usd")
        usage = Usage(num_turns=count_at(result, "num_turns"))
        if "model_usage_since_last_result" in result:
            # Unlike `usage`, this covers sub-agents; unlike the total cost, no earlier turn.
            for model in object_at(result, "model_usage_since_last_result").values():
                usage += _tokens(model, _PER_MODEL) + Usage(None, amount_at(model, "costUSD"))
            if not result["model_usage_since_last_result"]:
                return Spent(usage)
        else:
            usage += _tokens(result.get("usage"), _PER_TURN)
            if before is not None and (self._session_cost or 0) > before:
                usage += Usage(total_cost_usd=(self._session_cost or 0) - before)
        return Spent(usage, frozenset(FIGURES) - usage.known().keys())

    def failure(self, result: JsonObject) -> Failure | None:
        api_error, self._api_error = self._api_error, ""
        failure = failure_of_result(result, api_error)
        if failure is None:
            return None
        if self._spent_limit and failure.reason in (Reason.RATE_LIMITED, Reason.QUOTA_EXHAUSTED):
            resets_at = amount_at(self._spent_limit, "resetsAt")
            return replace(failure, reason=Reason.QUOTA_EXHAUSTED, resets_at=resets_at)
        return failure


def _tokens(counts: object, names: tuple[str, ...]) -> Usage:
    fresh, cache_written, cached, output = (count_at(counts, name) for name in names)
    return Usage(
        input_tokens=None if fresh is None else fresh + (cache_written or 0),
        cached_input_tokens=cached,
        output_tokens=output,
    )


def retry_in(notice: JsonObject) -> Retrying | Failed:
    """What an `api_retry` line means. A wait that is too long to be of use is a failure."""
    reason = API_ERRORS.get(text_at(notice, "error"), Reason.UNKNOWN)
    if reason is Reason.UNKNOWN:
        reason = reason_for_status(count_at(notice, "error_status") or 500)
    seconds = (amount_at(notice, "retry_delay_ms") or 0) / 1000
    if seconds <= LONG_WAIT_SECONDS:
        return Retrying(reason, count_at(notice, "attempt") or 1)
    message = f"A model request failed, and the CLI would wait {seconds:.0f} s to repeat it."
    return Failed(failure_from(message, reason=reason, retry_after=seconds))


def code_and_output_in(error: str) -> tuple[int | None, str]:
    """Claude Code states an exit code only at the start of a failed command's output."""
    stated = re.match(r"Exit code (\d{1,3})(?:\n|$)", error)
    return (int(stated[1]), error[stated.end() :]) if stated else (None, error)
