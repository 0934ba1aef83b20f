"""OpenAI Responses. A tool inside a namespace is named `namespace.tool` on the neutral side."""

import json
from collections.abc import Iterator

from tests.rig.conversation import (
    CACHED_TOKENS,
    OUTPUT_TOKENS,
    Answer,
    Json,
    Request,
    ToolCall,
    ToolOutput,
    UserText,
    new_id,
)
from tests.rig.wire import chat
from tests.rig.wire.payload import Payload, joined, stream, texts

error = chat.error


def serves(path: str) -> bool:
    return path.endswith("/responses")


def read(path: str, body: Json) -> Request:
    items = body["input"]
    guidance = [joined(i.get("content")) for i in items if i.get("role") in ("developer", "system")]
    return Request(
        model=body["model"],
        tools=tuple(_tool_names([body, *items])),
        history=tuple(_history(items)),
        system="\n".join([body.get("instructions") or "", *guidance]),
        effort=(body.get("reasoning") or {}).get("effort"),
        body=body,
    )


def _tool_names(holders: list[Json]) -> Iterator[str]:
    for tool in (tool for holder in holders for tool in holder.get("tools") or []):
        if tool["type"] == "namespace":
            yield from (f"{tool['name']}.{inner['name']}" for inner in tool["tools"])
        else:
            yield tool.get("name", tool["type"])


def _history(items: list[Json]) -> Iterator[UserText | ToolOutput]:
    called: dict[str, str] = {}
    for item in items:
        kind = item.get("type", "")
        if kind in ("function_call", "custom_tool_call"):
            called[item["call_id"]] = ".".join(filter(None, [item.get("namespace"), item["name"]]))
        elif kind.endswith("_call_output"):
            yield ToolOutput(called.get(item["call_id"], ""), joined(item["output"]))
        elif item.get("role") == "user":
            yield from map(UserText, texts(item["content"]))


def answer(path: str, request: Request, answer: Answer) -> Payload:
    output = [_reasoning(answer)] if answer.thinking else []
    output += [_message(answer)] if answer.text or not (answer.call or answer.thinking) else []
    output += map(_call, answer.calls)
    response = {"id": new_id("resp")}
    events: list[Json] = [{"type": "response.created", "response": response}]
    for index, item in enumerate(output):
        place = {"output_index": index}
        if item["type"] == "message":
            empty = {**item, "content": []}
            delta = {"type": "response.output_text.delta", **place, "item_id": item["id"]}
            events.append({"type": "response.output_item.added", **place, "item": empty})
            events += [{**delta, "delta": piece} for piece in answer.pieces]
        events.append({"type": "response.output_item.done", **place, "item": item})
    if answer.is_broken_off:
        return stream(events[:-1])
    ended = {**response, "status": "completed", "output": output, "usage": _usage(answer)}
    if reason := answer.finish_reason("", limit="max_output_tokens", filtered="content_filter"):
        ended |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return stream([*events, {"type": f"response.{ended['status']}", "response": ended}])


def _usage(answer: Answer) -> Json:
    return {
        "input_tokens": answer.input_tokens,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.input_tokens + OUTPUT_TOKENS,
    }


def _reasoning(answer: Answer) -> Json:
    summary = [{"type": "summary_text", "text": answer.thinking}]
    return {"type": "reasoning", "id": new_id("rs"), "summary": summary}


def _message(answer: Answer) -> Json:
    return {
        "type": "message",
        "id": new_id("msg"),
        "role": "assistant",
        "phase": "commentary" if answer.call else "final_answer",
        "content": [{"type": "output_text", "text": answer.text, "annotations": []}],
    }


def _call(call: ToolCall) -> Json:
    namespace, _, name = call.name.rpartition(".")
    item = {"call_id": new_id("call"), "name": name}
    if namespace:
        item["namespace"] = namespace
    if isinstance(call.arguments, str):
        return {**item, "type": "custom_tool_call", "id": new_id("ctc"), "input": call.arguments}
    arguments = json.dumps(call.arguments)
    return {**item, "type": "function_call", "id": new_id("fc"), "arguments": arguments}
