"""What an agent's JSON-RPC errors mean."""

from dataclasses import replace

from agentnave.adapters.providers.channels.json_rpc import METHOD_NOT_FOUND
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, count_at, text_at
from agentnave.domain.events import Retrying
from agentnave.domain.failure import Failure, Reason

_AUTHENTICATION_REQUIRED = -32000


def error_message(error: JsonObject) -> str:
    """Agents put the telling part in `data`, each in a place of its own."""
    places = (("data",), ("data", "message"), ("data", "details"))
    details = (text_at(error, *place) for place in places)
    parts = dict.fromkeys(filter(None, (text_at(error, "message"), *details)))
    return ": ".join(parts) or "The agent reported an error and did not say which."


def failure_of(error: JsonObject, *, status: int | None = None) -> Failure:
    failure = failure_from(error_message(error), status=status)
    if error.get("code") == METHOD_NOT_FOUND:
        return replace(failure, reason=Reason.CLI_MISMATCH)
    # Outside this protocol the code is any server error, so a wording that says more wins.
    if error.get("code") == _AUTHENTICATION_REQUIRED and failure.reason is Reason.UNKNOWN:
        return replace(failure, reason=Reason.NOT_SIGNED_IN)
    return failure


def status_of(error: JsonObject) -> int | None:
    """The model API's HTTP status, where an agent passes it on."""
    return count_at(error, "data", "http_status") or count_at(error, "code")


def retrying(cause: Failure, attempt: int | None) -> Retrying:
    """An agent retries only what may pass, so an unknown cause counts as an outage."""
    is_known = cause.reason is not Reason.UNKNOWN
    return Retrying(cause.reason if is_known else Reason.PROVIDER_UNAVAILABLE, attempt or 1)
