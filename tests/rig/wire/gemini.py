"""Gemini's generateContent and streamGenerateContent."""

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
)
from tests.rig.wire.payload import Payload, answer_document, joined, stream

_ERROR_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def serves(path: str) -> bool:
    return path.endswith((":generateContent", ":streamGenerateContent"))


def read(path: str, body: Json) -> Request:
    groups = body.get("tools", [])
    thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
    return Request(
        model=path.rpartition("/models/")[2].rpartition(":")[0],
        tools=tuple(f["name"] for group in groups for f in group.get("functionDeclarations", [])),
        history=tuple(_history(body["contents"])),
        system=joined(body.get("systemInstruction", {}).get("parts")),
        effort=thinking.get("thinkingLevel"),
        body=body,
    )


def _history(contents: list[Json]) -> Iterator[UserText | ToolOutput]:
    for part in (p for content in contents if content["role"] == "user" for p in content["parts"]):
        if result := part.get("functionResponse"):
            response = result["response"]
            output = response.get("output", response.get("error", response))
            text = output if isinstance(output, str) else json.dumps(output)
            yield ToolOutput(result["name"], text)
        elif "text" in part:
            yield UserText(part["text"])


def answer(path: str, request: Request, answer: Answer) -> Payload:
    parts: list[Json] = [{"text": answer.thinking, "thought": True}] if answer.thinking else []
    parts += [{"text": piece} for piece in answer.pieces]
    for call in answer.calls:
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
    if path.endswith(":generateContent"):
        return answer_document(_last_chunk(parts, answer), answer)
    chunks = [{"candidates": [_candidate([part])]} for part in parts]
    if answer.is_broken_off:
        return stream(chunks)
    return stream([*chunks[:-1], _last_chunk(parts[-1:], answer)])


def _candidate(parts: list[Json]) -> Json:
    return {"index": 0, "content": {"role": "model", "parts": parts or [{"text": ""}]}}


def _last_chunk(parts: list[Json], answer: Answer) -> Json:
    reason = answer.finish_reason("STOP", limit="MAX_TOKENS", filtered="SAFETY")
    usage = {
        "promptTokenCount": answer.input_tokens,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": answer.input_tokens + OUTPUT_TOKENS,
    }
    return {"candidates": [{**_candidate(parts), "finishReason": reason}], "usageMetadata": usage}


def error(failure: Failure) -> Json:
    status = _ERROR_STATUSES.get(failure.status, "INTERNAL")
    error: Json = {"code": failure.status, "message": failure.message, "status": status}
    if failure.retry_after is not None:
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        error["details"] = [{"@type": kind, "retryDelay": f"{failure.retry_after}s"}]
    return {"error": error}
