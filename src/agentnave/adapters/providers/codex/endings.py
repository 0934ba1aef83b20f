"""Every way in which Codex ends a turn or refuses a call, and what each means.

The labels are those of `codex app-server generate-json-schema`.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from agentnave.adapters.providers.channels.json_rpc import INVALID_PARAMS, METHOD_NOT_FOUND
from agentnave.adapters.providers.codex.sandbox_check import sandbox_failure_in
from agentnave.adapters.providers.common.endings import (
    CONTENT_FILTER,
    STREAM_DROPPED,
    TOKEN_LIMIT,
    Endings,
    failure_of_ending,
)
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, count_at, object_at, text_at
from agentnave.domain.failure import Failure, Reason

STATUSES: Endings = {
    "completed": None,
    "interrupted": None,
    "failed": Failure(Reason.UNKNOWN, "Codex failed the turn, and gave no reason."),
    "inProgress": Failure(Reason.UNKNOWN, "Codex ended a turn that it says is still in progress."),
}

# None leaves the reason to the error's HTTP status and its text, as does a code that is not here.
ERROR_CODES: Mapping[str, Reason | None] = {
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
    "sandboxError": Reason.PERMISSION_DENIED,
    "httpConnectionFailed": None,
    "responseStreamConnectionFailed": None,
    "responseStreamDisconnected": None,
    "responseTooManyFailedAttempts": None,
    "activeTurnNotSteerable": None,
    "badRequest": None,
    "threadRollbackFailed": None,
    "other": None,
}

# Codex has no code for these. It quotes the API's reason in the error's text.
_INCOMPLETE = re.compile(r"Incomplete response returned, reason: (\w*)")
_INCOMPLETE_REASONS: Endings = {"max_output_tokens": TOKEN_LIMIT, "content_filter": CONTENT_FILTER}
_BROKE_OFF = re.compile(r"stream closed before response\.completed|error decoding response body")

# These names of Rust types are so long that the cause after them would be cut off.
_TRANSPORT_TYPE = re.compile(r"Send message error Transport \[[\w:<>, ]*\] error: ")


def failure_of_turn(turn: JsonObject, resets_at: float | None) -> Failure | None:
    """For the `turn` of a `turn/completed` notification."""
    status = text_at(turn, "status")
    if status != "interrupted" and (error := object_at(turn, "error")):
        return turn_failure(error, resets_at)
    return failure_of_ending(status, STATUSES, "status")


def turn_failure(error: JsonObject, resets_at: float | None = None) -> Failure:
    """`codexErrorInfo` is a word, or an object whose one value may hold an HTTP status."""
    parts = (text_at(error, "message"), text_at(error, "additionalDetails"))
    message = " ".join(filter(None, parts))
    transport = next(iter(object_at(error, "codexErrorInfo").values()), None)
    status = count_at(transport, "httpStatusCode")
    reason = ERROR_CODES.get(text_at(error, "codexErrorInfo"))
    if reason is None and (failure := _unfinished_reply(message)):
        return failure
    failure = failure_from(message, status=status, reason=reason)
    if failure.reason is Reason.QUOTA_EXHAUSTED:
        return replace(failure, resets_at=resets_at or failure.resets_at)
    if failure.reason is not Reason.UNKNOWN:
        return failure
    if message.startswith("Missing environment variable"):
        hint = "Ask the user to give AgentNave that variable: Codex's model provider needs it."
        return Failure(Reason.NOT_SIGNED_IN, message, hint=hint)
    if status is None and "httpStatusCode" in object_at(transport):
        return replace(failure, reason=Reason.PROVIDER_UNAVAILABLE)
    return failure


def _unfinished_reply(message: str) -> Failure | None:
    if incomplete := _INCOMPLETE.search(message):
        return failure_of_ending(incomplete[1], _INCOMPLETE_REASONS, "incomplete reply")
    return STREAM_DROPPED if _BROKE_OFF.search(message) else None


def call_failure(error: JsonObject) -> Failure:
    """Codex gives nearly every refused call the same code, so the wording decides."""
    message = _TRANSPORT_TYPE.sub("", text_at(error, "message"))
    if text_at(error, "data", "input_error_code") == "input_too_large":
        return Failure(Reason.LIMIT_REACHED, message, hint="Send a shorter message.")
    is_unknown_call = error.get("code") in (METHOD_NOT_FOUND, INVALID_PARAMS)
    if is_unknown_call or message.startswith("Invalid request:") or "experimentalApi" in message:
        return Failure(Reason.CLI_MISMATCH, message.partition(", expected one of")[0])
    if "already has an active writer" in message:
        hint = "Another Codex process has that session open. Ask the user to close it, then retry."
        return Failure(Reason.UNKNOWN, message, hint=hint)
    return sandbox_failure_in(message) or failure_from(message)
