"""Builds and reads the parts of stream-json lines that are alike in both CLIs."""

from agentnave.adapters.providers.common.wire import JsonObject, list_at, text_at


def control_request(request_id: str, subtype: str, **fields: object) -> JsonObject:
    request = {"subtype": subtype, **fields}
    return {"type": "control_request", "request_id": request_id, "request": request}


def has_block(message: JsonObject, kind: str) -> bool:
    return any(text_at(block, "type") == kind for block in list_at(message, "message", "content"))


def content_text(holder: object) -> str:
    """The first text of a message or a `tool_result`, whose content is a string or blocks."""
    blocks = list_at(holder, "content")
    return text_at(blocks[0], "text") if blocks else text_at(holder, "content")


def whole_text(holder: object) -> str:
    """All the text of a `tool_result`."""
    texts = (text_at(block, "text") for block in list_at(holder, "content"))
    return text_at(holder, "content") or "\n".join(filter(None, texts))


def result_error(result: JsonObject) -> str:
    errors = "; ".join(error for error in list_at(result, "errors") if isinstance(error, str))
    return errors or text_at(result, "result") or text_at(result, "subtype") or "The turn failed."
