"""Every way in which grok ends a turn.

A prompt's result has a stop reason and, if grok stopped the turn itself, a category that says why.
A prompt's error has no label of its own: its type comes just before, in a `retry_state` update.
"""

from dataclasses import replace

from agentnave.adapters.providers.channels.acp import endings as acp
from agentnave.adapters.providers.common.endings import TOKEN_LIMIT, Endings, failure_of_ending
from agentnave.adapters.providers.common.wire import JsonObject, text_at
from agentnave.domain.failure import Failure, Reason

STOP_REASONS: Endings = {
    **acp.STOP_REASONS,
    # Only a turn that grok started by itself has these two. Ours gets an error in their place.
    "error": Failure(Reason.UNKNOWN, "Grok reported an error and did not say which."),
    "rate_limit": Failure(Reason.RATE_LIMITED, "Grok reached a rate limit."),
}

_PERMISSION_REFUSED = Failure(Reason.PERMISSION_DENIED, "The turn ended at a refused tool call.")
_CATEGORIES: Endings = {
    "max_turns_reached": Failure(Reason.LIMIT_REACHED, "The run reached max_turns."),
    # This one comes with the stop reason `end_turn`.
    "action_stationarity": Failure(
        Reason.LIMIT_REACHED,
        "Grok ended the turn because the model kept repeating a tool call.",
        hint="See what it did with read_agent, then say how to go on with send_agent.",
    ),
    "HookDenied": Failure(
        Reason.REFUSED,
        "A hook rejected the prompt.",
        hint="Reword the prompt, or ask the user to change that hook.",
    ),
    "PermissionRejected": _PERMISSION_REFUSED,
    "PermissionCancelled": _PERMISSION_REFUSED,
    "MidTurnAbort": acp.STOP_REASONS["cancelled"],
}

ERROR_TYPES = {
    "api": Reason.UNKNOWN,  # its HTTP status or its wording tells
    "auth": Reason.NOT_SIGNED_IN,
    "context_length": Reason.LIMIT_REACHED,
    "doom_loop_detected": Reason.LIMIT_REACHED,
    "empty_response": Reason.EMPTY_ANSWER,
    "http": Reason.PROVIDER_UNAVAILABLE,
    "idle_timeout": Reason.PROVIDER_UNAVAILABLE,
    "max_tokens_truncation": Reason.LIMIT_REACHED,
    "rate_limited": Reason.RATE_LIMITED,
    "serialization": Reason.UNKNOWN,
}


def failure_of_category(facts: JsonObject, *, was_denied: bool) -> Failure | None:
    """`facts` is the `_meta` of a prompt's result. None leaves the verdict to its stop reason."""
    if not (category := text_at(facts, "cancellationCategory")):
        return None
    failure = failure_of_ending(category, _CATEGORIES, "cancellation category")
    if failure is _PERMISSION_REFUSED and was_denied:
        return None  # the denial itself names the call
    hook = text_at(facts, "cancellationContext", "hook_name")
    if failure and category == "HookDenied" and hook:
        reason = text_at(facts, "cancellationContext", "reason") or "no reason given"
        return replace(failure, message=f"The hook {hook} rejected the prompt: {reason}")
    return failure


def with_error_type(failure: Failure, error_type: str) -> Failure:
    """Gives the reason of grok's error type to a failure whose status and wording gave none."""
    if error_type == "max_tokens_truncation":
        return TOKEN_LIMIT
    if failure.reason is Reason.UNKNOWN:
        return replace(failure, reason=ERROR_TYPES.get(error_type, Reason.UNKNOWN))
    return failure
