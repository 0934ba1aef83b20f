"""OpenAI Chat Completions."""

import json
import time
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
from tests.rig.wire.payload import Payload, answer_document, joined, stream, texts

_ERROR_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def serves(path: str) -> bool:
    return path.endswith("/chat/completions")


def read(path: str, body: Json) -> Request:
    messages = body["messages"]
    return Request(
        model=body["model"],
        tools=tuple(map(_name_of, body.get("tools") or [])),
        history=tuple(_history(messages)),
        system="\n".join(joined(m["content"]) for m in messages if m["role"] == "system"),
        effort=body.get("reasoning_effort"),
        body=body,
    )


def _name_of(tool_or_call: Json) -> str:
    return (tool_or_call.get("custom") or tool_or_call["function"])["name"]


def _history(messages: list[Json]) -> Iterator[UserText | ToolOutput]:
    called: dict[str, str] = {}
    for message in messages:
        for call in message.get("tool_calls") or []:
            called[call["id"]] = _name_of(call)
        if message["role"] == "tool":
            yield ToolOutput(called.get(message["tool_call_id"], ""), joined(message["content"]))
        elif message["role"] == "user":
            yield from map(UserText, texts(message["content"]))


def answer(path: str, request: Request, answer: Answer) -> Payload:
    calls: Json = {}
    for index, call in enumerate(answer.calls):
        if isinstance(call.arguments, str):
            kind, given = "custom", {"input": call.arguments}
        else:
            kind, given = "function", {"arguments": json.dumps(call.arguments)}
        entry = {"index": index, "id": new_id("call"), "type": kind}
        entry[kind] = {"name": call.name, **given}
        calls.setdefault("tool_calls", []).append(entry)
    thinking = {"reasoning_content": answer.thinking} if answer.thinking else {}
    usual, usage = "tool_calls" if calls else "stop", _usage(answer)
    finish = answer.finish_reason(usual, limit="length", filtered="content_filter")
    head = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": request.model}
    if not request.body.get("stream"):
        message = {"role": "assistant", "content": answer.text, **thinking, **calls}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        return answer_document(whole, answer)

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    chunks = [chunk({"role": "assistant", "content": ""})]
    chunks += [chunk(thinking)] if thinking else []
    chunks += [chunk({"content": piece}) for piece in answer.pieces]
    chunks += [chunk(calls)] if calls else []
    if answer.is_broken_off:
        return stream(chunks)
    return stream([*chunks, {**chunk({}, finish), "usage": usage}], "data: [DONE]\n\n")


def _usage(answer: Answer) -> Json:
    return {
        "prompt_tokens": answer.input_tokens,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": answer.input_tokens + OUTPUT_TOKENS,
    }


def error(failure: Failure) -> Json:
    kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    code = _ERROR_CODES.get(failure.status)
    return {"error": {"message": failure.message, "type": kind, "code": code}}
