"""Builds and reads the parts of stream-json lines that are alike in both CLIs."""

from typing import Any, cast

from agentnave.adapters.providers.common.wire import JsonObject, list_at, object_at, text_at


def control_request(request_id: str, subtype: str, **fields: object) -> JsonObject:
    request = {"subtype": subtype, **fields}
    return {"type": "control_request", "request_id": request_id, "request": request}


def blocks_in(body: JsonObject) -> list[JsonObject]:
    """The content of a message, less anything that is no object."""
    content = body.get("content")
    if not isinstance(content, list):
        return []
    blocks = cast("list[Any]", content)
    for block in blocks:
        if type(block) is not dict:
            return [object_at(block) for block in blocks]
    return cast("list[JsonObject]", blocks)


def content_text(holder: object) -> str:
    """The first text of a message or a `tool_result`, whose content is a string or blocks."""
    blocks = list_at(holder, "content")
    return text_at(blocks[0], "text") if blocks else text_at(holder, "content")


def whole_text(holder: JsonObject) -> str:
    """All the text of a `tool_result`."""
    if isinstance(text := holder.get("content"), str):
        return text
    return "\n".join(filter(None, (text_at(block, "text") for block in blocks_in(holder))))


def result_error(result: JsonObject) -> str:
    errors = "; ".join(error for error in list_at(result, "errors") if isinstance(error, str))
    return errors or text_at(result, "result") or text_at(result, "subtype") or "The turn failed."
