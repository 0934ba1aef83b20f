"""Shapes that the APIs share: response bodies, and content as a string or a list of parts."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from tests.rig.conversation import Answer, Json


@dataclass(frozen=True)
class Payload:
    content_type: str
    text: str


def document(value: Json) -> Payload:
    return Payload("application/json", json.dumps(value))


def answer_document(value: Json, answer: Answer) -> Payload:
    """An answer that is not streamed. If it is broken off, the client gets half of the JSON."""
    text = json.dumps(value)
    return Payload("application/json", text[: len(text) // 2] if answer.is_broken_off else text)


def stream(events: Iterable[Json], trailer: str = "") -> Payload:
    """Server-sent events, named after their `type` when they have one."""
    frames = (
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return Payload("text/event-stream", "".join(frames) + trailer)


def texts(content: str | list[Json] | None) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or [] if "text" in part]


def joined(content: str | list[Json] | None) -> str:
    return "\n".join(texts(content))
