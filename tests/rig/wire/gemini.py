"""Gemini's generateContent and streamGenerateContent."""

import json
from collections.abc import Iterator

from tests.rig.conversation import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Answer,
    Failure,
    Json,
    Request,
    ToolOutput,
    UserText,
)
from tests.rig.wire.payload import Payload, document, joined, stream

_USAGE = {
    "promptTokenCount": INPUT_TOKENS,
    "cachedContentTokenCount": CACHED_TOKENS,
    "candidatesTokenCount": OUTPUT_TOKENS,
    "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
}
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
    parts: list[Json] = [{"text": piece} for piece in answer.pieces]
    if call := answer.call:
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
    if path.endswith(":generateContent"):
        return document(_last_chunk(parts))
    opening = [{"candidates": [_candidate([part])]} for part in parts[:-1]]
    return stream([*opening, _last_chunk(parts[-1:])])


def _candidate(parts: list[Json]) -> Json:
    return {"index": 0, "content": {"role": "model", "parts": parts or [{"text": ""}]}}


def _last_chunk(parts: list[Json]) -> Json:
    return {"candidates": [{**_candidate(parts), "finishReason": "STOP"}], "usageMetadata": _USAGE}


def error(failure: Failure) -> Json:
    status = _ERROR_STATUSES.get(failure.status, "INTERNAL")
    return {"error": {"code": failure.status, "message": failure.message, "status": status}}
