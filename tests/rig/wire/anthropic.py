"""Anthropic Messages."""

import json
from collections.abc import Iterator

from tests.rig.conversation import (
    CACHED_TOKENS,
    OUTPUT_TOKENS,
    Answer,
    Failure,
    Json,
    Request,
    ToolOutput,
    UserText,
    new_id,
)
from tests.rig.wire.payload import Payload, answer_document, joined, stream

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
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
    content, usage = list(_blocks(answer)), _usage(answer)
    usual = "tool_use" if answer.call else "end_turn"
    reason = answer.finish_reason(usual, limit="max_tokens", filtered="refusal")
    ending = {"stop_reason": reason, "stop_sequence": None}
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request.model}
    if not request.body.get("stream"):
        return answer_document({**head, "content": content, **ending, "usage": usage}, answer)

    opening = {**head, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(content):
        empty, deltas = _streamed(block, answer)
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    if answer.is_broken_off:
        return stream(events[:-1])
    closing = {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    return stream([*events, closing, {"type": "message_stop"}])


def _blocks(answer: Answer) -> Iterator[Json]:
    if answer.thinking:
        yield {"type": "thinking", "thinking": answer.thinking, "signature": "scripted"}
    if answer.text:
        yield {"type": "text", "text": answer.text}
    for call in answer.calls:
        yield {
            "type": "tool_use",
            "id": new_id("toolu"),
            "name": call.name,
            "input": call.arguments,
        }


def _streamed(block: Json, answer: Answer) -> tuple[Json, list[Json]]:
    """The block as it starts, and the deltas that fill it."""
    if block["type"] == "thinking":
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        return {**block, "thinking": "", "signature": ""}, deltas
    if block["type"] == "text":
        return {**block, "text": ""}, [{"type": "text_delta", "text": p} for p in answer.pieces]
    arguments = json.dumps(block["input"])
    return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]


def _usage(answer: Answer) -> Json:
    return {
        "input_tokens": answer.input_tokens - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "cache_creation_input_tokens": 0,
        "output_tokens": OUTPUT_TOKENS,
    }


def error(failure: Failure) -> Json:
    kind = _ERROR_TYPES.get(failure.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message}}
