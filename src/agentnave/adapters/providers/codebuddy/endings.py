"""Every way in which CodeBuddy ends a turn: its result subtypes, and the notices that it prints.

It passes no finish reason on. A notice is a line in the model's name that the model did not write.
"""

from agentnave.adapters.providers.channels.stream_json.lines import result_error
from agentnave.adapters.providers.common.endings import (
    CONTENT_FILTER,
    STREAM_DROPPED,
    TOKEN_LIMIT,
    Endings,
    failure_of_ending,
)
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, text_at
from agentnave.domain.failure import Failure, Reason

# The CLI's error text decides the reason for `error_during_execution`.
_SUBTYPES: Endings = {"success": None}

_NO_REPLY = Failure(Reason.EMPTY_ANSWER, "The model gave no answer.")
_API_FAILED = Failure(Reason.PROVIDER_UNAVAILABLE, "The model's API ended its reply with an error.")
_BY_OPENING_WORDS = {
    "This topic is currently outside the scope of my capabilities": CONTENT_FILTER,
    "Response was repeatedly truncated due to length limit": TOKEN_LIMIT,
    "Response was truncated due to length limit": TOKEN_LIMIT,
    "Model service internal error": _API_FAILED,
    "Empty stream: ": _API_FAILED,
    "No response received from model": _NO_REPLY,
    # It trips over a reply that holds only thinking.
    "Cannot read properties of undefined (reading 'type')": _NO_REPLY,
}
_CUT_CONNECTION = ("aborted", "terminated", "socket hang up")


def known_notice(text: str) -> Failure | None:
    if text in _CUT_CONNECTION:
        return STREAM_DROPPED
    return next((f for words, f in _BY_OPENING_WORDS.items() if text.startswith(words)), None)


def failure_of_error(text: str) -> Failure:
    return known_notice(text) or failure_from(text)


def failure_of_result(result: JsonObject) -> Failure | None:
    subtype = text_at(result, "subtype")
    if result.get("is_error") or subtype == "error_during_execution":
        return failure_of_error(result_error(result))
    return failure_of_ending(subtype, _SUBTYPES, "result subtype")
