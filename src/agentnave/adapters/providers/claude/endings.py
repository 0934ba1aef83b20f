"""Every way in which Claude Code ends a turn, from the labels in its own schemas.

A `result` has three labels: `subtype`, `terminal_reason` and the model's `stop_reason`. Any one of
them can be the only sign of a failure.
"""

import re
from dataclasses import replace

from agentnave.adapters.providers.channels.stream_json.lines import result_error
from agentnave.adapters.providers.common.endings import (
    CONTENT_FILTER,
    STREAM_DROPPED,
    TOKEN_LIMIT,
    Endings,
    failure_of_ending,
)
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, count_at, text_at
from agentnave.domain.failure import Failure, Reason

_HOOK_HINT = "Ask the user about that hook in Claude Code's settings, or change the task to fit it."
_ERROR = Failure(Reason.UNKNOWN, "The CLI reported an error.")
_TURN_LIMIT = Failure(Reason.LIMIT_REACHED, "The CLI reached its limit of turns.")
_BUDGET = Failure(Reason.LIMIT_REACHED, "The CLI spent its budget.")
_CONTEXT_FULL = Failure(Reason.LIMIT_REACHED, "The conversation is too long for the model.")
_NO_STRUCTURE = Failure(Reason.SCHEMA_MISMATCH, "The model's answers did not fit the schema.")
_DEFERRED = Failure(
    Reason.PERMISSION_DENIED, "A PreToolUse hook deferred a tool call.", hint=_HOOK_HINT
)
_UNFINISHED = Failure(
    Reason.UNKNOWN,
    "The turn stopped before the model had finished.",
    hint="Any output is only a fragment. send_agent continues the session.",
)

INTERRUPTED = ("aborted_streaming", "aborted_tools")
"""The terminal reasons that are neither a success nor a failure."""

SUBTYPES: Endings = {
    "success": None,
    "error_during_execution": _ERROR,
    "error_max_turns": _TURN_LIMIT,
    "error_max_budget_usd": _BUDGET,
    "error_max_structured_output_retries": _NO_STRUCTURE,
}
TERMINAL_REASONS: Endings = {
    "completed": None,
    "stop_hook_prevented": None,  # a Stop hook runs only after the answer
    "hook_stopped": Failure(
        Reason.PERMISSION_DENIED,
        "A PreToolUse or PostToolUse hook stopped the turn before its answer.",
        hint=_HOOK_HINT,
    ),
    "tool_deferred": _DEFERRED,
    "tool_deferred_unavailable": _DEFERRED,
    "max_turns": _TURN_LIMIT,
    "budget_exhausted": _BUDGET,
    "blocking_limit": _CONTEXT_FULL,
    "prompt_too_long": _CONTEXT_FULL,
    "rapid_refill_breaker": _CONTEXT_FULL,
    "structured_output_retry_exhausted": _NO_STRUCTURE,
    "conversation_ended": Failure(
        Reason.REFUSED,
        "The model ended the conversation.",
        hint="Start anew with a reworded task, without session_id.",
    ),
    "background_requested": _UNFINISHED,
    "malformed_tool_use_exhausted": Failure(Reason.UNKNOWN, "The model's tool calls were invalid."),
    "api_error": _ERROR,
    "model_error": _ERROR,
    "image_error": _ERROR,
    "turn_setup_failed": _ERROR,
}
STOP_REASONS: Endings = {
    "end_turn": None,
    "stop_sequence": None,
    "tool_use": None,  # the call of StructuredOutput ends a turn
    "max_tokens": TOKEN_LIMIT,
    "model_context_window_exceeded": TOKEN_LIMIT,
    "refusal": CONTENT_FILTER,
    "pause_turn": _UNFINISHED,
    "compaction": _UNFINISHED,
}
API_ERRORS = {
    "authentication_failed": Reason.NOT_SIGNED_IN,
    "billing_error": Reason.QUOTA_EXHAUSTED,
    "rate_limit": Reason.RATE_LIMITED,
    "server_error": Reason.PROVIDER_UNAVAILABLE,
    "overloaded": Reason.PROVIDER_UNAVAILABLE,
    "model_not_found": Reason.MODEL_NOT_FOUND,
    "max_output_tokens": Reason.LIMIT_REACHED,
    "invalid_request": Reason.UNKNOWN,
    "unknown": Reason.UNKNOWN,
}
"""The values of `error` on a message that the CLI writes in place of the model's."""
_ACCOUNT_ERRORS = (
    *("oauth_org_not_allowed", "account_on_hold"),
    *("verification_required", "cloud_credential_error"),
)
# The label of these errors is `unknown` or `invalid_request`, so only their text tells.
_BROKEN_REPLY = re.compile(r"API Error: (API returned an empty or malformed|Failed to parse JSON)")
_REFUSAL = "anthropic.com/legal/aup"
_HOOK_NOTICE = re.compile(r"\bhooks?\b")

NO_LABEL = "The CLI did not say why the model stopped, so the answer may be cut off."


def failure_of_result(result: JsonObject, api_error: str) -> Failure | None:
    """`api_error` is the `error` of the turn's last message, if it had one."""
    found = [failure_of_ending(text_at(result, "subtype"), SUBTYPES, "subtype")]
    for field, table in (("terminal_reason", TERMINAL_REASONS), ("stop_reason", STOP_REASONS)):
        if label := text_at(result, field):
            found.append(failure_of_ending(label, table, field))
    failures = [failure for failure in found if failure]
    known = next((each for each in failures if each.reason is not Reason.UNKNOWN), None)
    if result.get("is_error") or text_at(result, "subtype").startswith("error"):
        text = result_error(result)
        if result.get("startup_failure_reason") == "resume_target_not_found":
            return Failure(Reason.SESSION_NOT_FOUND, text)
        if known:
            return replace(known, message=text)
        return failure_of_api_error(api_error, text, count_at(result, "api_error_status"))
    if count_at(result, "num_turns") == 0 and not failures:
        return failure_of_notice(text_at(result, "result"))
    return known or next(iter(failures), None)


def failure_of_api_error(label: str, text: str, status: int | None = None) -> Failure:
    if label in _ACCOUNT_ERRORS:
        return replace(failure_from(label), message=text)
    if label == "max_output_tokens":
        return replace(TOKEN_LIMIT, message=text)
    if _BROKEN_REPLY.match(text):
        return replace(STREAM_DROPPED, message=text)
    if label == "invalid_request" and _REFUSAL in text:
        return replace(CONTENT_FILTER, message=text)
    return failure_from(text, status=status, reason=API_ERRORS.get(label))


def failure_of_notice(notice: str) -> Failure:
    """For a prompt that never reached the model. The CLI calls that a success."""
    notice = notice.partition("\nOriginal prompt:")[0].strip()
    if not _HOOK_NOTICE.search(notice):
        return Failure(Reason.UNKNOWN, f"The CLI did not send the prompt to the model. {notice}")
    lead = "" if "UserPromptSubmit" in notice else "UserPromptSubmit: "
    return Failure(Reason.PERMISSION_DENIED, lead + notice, hint=_HOOK_HINT)
