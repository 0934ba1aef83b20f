"""Anthropic Messages."""

import json
from collections.abc import Iterator

from tests.rig.conversation import (
    CACHED_TOKENS,
    OUTPUT_TOKENS,
    UNCACHED_TOKENS,
    Answer,
    Failure,
    Json,
    Request,
    ToolOutput,
    UserText,
    new_id,
)
from tests.rig.wire.payload import Payload, document, joined, stream

_USAGE = {
    "input_tokens": UNCACHED_TOKENS,
    "cache_read_input_tokens": CACHED_TOKENS,
    "cache_creation_input_tokens": 0,
    "output_tokens": OUTPUT_TOKENS,
}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def serves(path: str) -> bool:
    return path.endswith("/messages")


def read(path: str, body: Json) -> Request:
    return Request(
        model=body["model"],
        tools=tuple(tool["name"] for tool in body.get("tools", [])),
        history=tuple(_history(body["messages"])),
        system=joined(body.get("system")),
        effort=body.get("output_config", {}).get("effort"),
        body=body,
    )


def _history(messages: list[Json]) -> Iterator[UserText | ToolOutput]:
    called: dict[str, str] = {}
    for message in messages:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                called[block["id"]] = block["name"]
            elif block["type"] == "tool_result":
                yield ToolOutput(called[block["tool_use_id"]], joined(block.get("content")))
            elif block["type"] == "text" and message["role"] != "assistant":
                yield UserText(block["text"])


def answer(path: str, request: Request, answer: Answer) -> Payload:
    content: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
    if call := answer.call:
        content.append(
            {"type": "tool_use", "id": new_id("toolu"), "name": call.name, "input": call.arguments}
        )
    ending = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request.model}
    if not request.body.get("stream"):
        return document({**head, "content": content, **ending, "usage": _USAGE})

    opening = {**head, "content": [], "stop_reason": None, "usage": {**_USAGE, "output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(content):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in answer.pieces]
        else:
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    closing = {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    return stream([*events, closing, {"type": "message_stop"}])


def error(failure: Failure) -> Json:
    kind = _ERROR_TYPES.get(failure.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message}}
