"""Parses one incoming JSON-RPC message, and words the error for one that cannot be served.

Both transports use this, so they refuse the same input in the same words. No error quotes the
input, which may hold a secret.
"""

import json
import re
from typing import Any, cast

from mcp import types
from pydantic import ValidationError
from pydantic_core import from_json

from agentnave.domain import limits

END_BYTES = 1024
"""How much of each end of an unreadable message is searched for its id."""

_ID = rb'"id"\s*:\s*(-?(?:0|[1-9][0-9]{0,17})|"[ !#-\[\]-~]*")\s*'
_ENVELOPE_KEY = rb'"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"\s*'
# Clients write the id either before the params or after them.
_ID_AT_START = re.compile(rb"\s*\{\s*(?:%b,\s*)*%b," % (_ENVELOPE_KEY, _ID))
_ID_AT_END = re.compile(rb",\s*%b(?:,\s*%b)*\}\s*\Z" % (_ID, _ENVELOPE_KEY))


class BadMessage(Exception):
    """Input that is no valid message. `response` is the JSON-RPC error to send back.

    Its id is null if the request's id could not be read, as JSON-RPC requires.
    """

    def __init__(self, code: int, message: str, request_id: types.RequestId | None) -> None:
        super().__init__(message)
        error = types.ErrorData(code=code, message=message)
        self.response = types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)


class BadNotification(BadMessage):
    """A notification or a response that is not valid. JSON-RPC forbids answering either."""


def parse(data: bytes | bytearray) -> types.JSONRPCMessage:
    """Raises `BadMessage` unless `data` is one JSON-RPC message in UTF-8."""
    try:
        value = from_json(data)
    except ValueError as error:
        raise _not_json(data, error) from None
    fields = cast(dict[str, Any], value) if isinstance(value, dict) else {}
    is_notification = _is_notification(fields)
    is_response = "method" not in fields and ("result" in fields or "error" in fields)
    try:
        if is_notification:
            return types.JSONRPCNotification.model_validate(value)
        if is_response:
            return types.jsonrpc_message_adapter.validate_python(value)
        return types.JSONRPCRequest.model_validate(value)
    except ValidationError:
        kind = BadNotification if is_notification or is_response else BadMessage
        raise kind(
            types.INVALID_REQUEST,
            'Invalid request. Send one object, not a batch, with "jsonrpc": "2.0", a string or '
            "integer id, a method, and params as an object.",
            _id_in(fields),
        ) from None


def too_large(start: bytes, end: bytes) -> BadMessage:
    """The error for a message past the limit, given its first and last bytes."""
    return BadMessage(
        types.INVALID_REQUEST,
        f"The request is over the limit of {limits.REQUEST_BYTES // limits.MIB} MiB, and nothing "
        "was done. Put long text in a file and give its path, or split the call.",
        _id_at_either_end(start, end),
    )


def to_bytes(message: types.JSONRPCMessage) -> bytes:
    return message.model_dump_json(by_alias=True, exclude_unset=True).encode()


def _is_notification(fields: dict[str, Any]) -> bool:
    if not isinstance(method := fields.get("method"), str):
        return False
    # Some clients give a notification a placeholder id, such as null.
    return "id" not in fields or (method.startswith("notifications/") and _id_in(fields) is None)


def _not_json(data: bytes | bytearray, error: ValueError) -> BadMessage:
    """The id is read where that is safe, since a host's call stays open until it gets that id."""
    try:
        # This parser also takes deeper nesting and, decoded so, bytes that are not UTF-8.
        request_id = _id_in(json.loads(data.decode(errors="replace")))
    except json.JSONDecodeError:
        request_id = None
    except (ValueError, RecursionError):
        request_id = _id_at_either_end(bytes(data[:END_BYTES]), bytes(data[-END_BYTES:]))
    advice = "Send each message as one JSON object in UTF-8, nested at most 200 levels deep."
    return BadMessage(types.PARSE_ERROR, f"Parse error: {error}. {advice}", request_id)


def _id_in(value: object) -> types.RequestId | None:
    found = cast(dict[str, Any], value).get("id") if isinstance(value, dict) else None
    # An unprintable id may hold half of a surrogate pair, which cannot be sent back.
    if type(found) is int or (isinstance(found, str) and found.isprintable()):
        return found
    return None


def _id_at_either_end(start: bytes, end: bytes) -> types.RequestId | None:
    found = _ID_AT_START.match(start) or _ID_AT_END.search(end)
    return json.loads(found[1]) if found else None
