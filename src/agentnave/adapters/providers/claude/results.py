"""What a `result` of Claude Code says: what the turn spent, and why it failed."""

import re
from dataclasses import replace

from agentnave.adapters.providers.channels.stream_json.conversation import result_error
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    amount_at,
    count_at,
    object_at,
    text_at,
)
from agentnave.domain.events import Spent
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.usage import FIGURES, Usage

# The values of `error`, `subtype`, `terminal_reason` and `startup_failure_reason`.
CAUSES = {
    "authentication_failed": Reason.NOT_SIGNED_IN,
    "billing_error": Reason.QUOTA_EXHAUSTED,
    "rate_limit": Reason.RATE_LIMITED,
    "server_error": Reason.PROVIDER_UNAVAILABLE,
    "overloaded": Reason.PROVIDER_UNAVAILABLE,
    "model_not_found": Reason.MODEL_NOT_FOUND,
    "max_output_tokens": Reason.LIMIT_REACHED,
    "prompt_too_long": Reason.LIMIT_REACHED,
    "error_max_turns": Reason.LIMIT_REACHED,
    "error_max_budget_usd": Reason.LIMIT_REACHED,
    "error_max_structured_output_retries": Reason.SCHEMA_MISMATCH,
    "resume_target_not_found": Reason.SESSION_NOT_FOUND,
}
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
        if result.get("stop_reason") == "refusal":
            return Failure(Reason.REFUSED, text_at(result, "result") or "The model refused.")
        if not (result.get("is_error") or text_at(result, "subtype").startswith("error")):
            return None
        fields = ("startup_failure_reason", "subtype", "terminal_reason")
        causes = (*(text_at(result, field) for field in fields), api_error)
        failure = failure_from(
            result_error(result),
            status=count_at(result, "api_error_status"),
            reason=next((CAUSES[cause] for cause in causes if cause in CAUSES), None),
        )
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


def exit_code_in_error(error: str) -> int | None:
    """Claude Code states an exit code only at the start of a failed command's output."""
    stated = re.match(r"Exit code (\d{1,3})(?:\n|$)", error)
    return int(stated[1]) if stated else None
