"""Domain values as the JSON that is stored, in the journal and in a terminal window's files.

The JSON mirrors the dataclasses. A new field with a default needs nothing here. A field that is
renamed or moved does, because what a release has stored must stay readable.
"""

import json
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from agentnave.domain.event_log import LoggedEvent
from agentnave.domain.request import Request, RunOptions

T = TypeVar("T")
Document = dict[str, Any]

# The keys under which a stored document holds a request.
_REQUEST_KEYS = ("request", "launched_for")


def to_json(value: object) -> bytes:
    """Keeps lone surrogates, which a file name that is not UTF-8 can hold."""
    text = json.dumps(value, default=to_document, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass")


def to_document(value: Any) -> Document:
    """One level of a dataclass or a mapping, under its stored keys."""
    if isinstance(value, Mapping):
        return dict(cast("Mapping[str, Any]", value))
    document = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, LoggedEvent):
        # A run has up to 1,000, and most of their fields are empty.
        return {key: item for key, item in document.items() if item is not None}
    if isinstance(value, Request):
        # A stored request is flat, and its key `options` means the provider options.
        document |= to_document(value.options)
        document["options"] = document.pop("provider_options")
    return document


def from_document(kind: type[T], document: Any) -> T:
    """Raises `ValueError` for a document that is damaged."""
    try:
        return _adapter(kind).validate_python(_in_domain_shape(document))
    except (TypeError, AttributeError) as error:
        raise ValueError("the document has another shape") from error


def _in_domain_shape(document: Document) -> Document:
    shaped = dict(document)
    for key in _REQUEST_KEYS:
        if request := shaped.get(key):
            options = {f.name: request[f.name] for f in fields(RunOptions) if f.name in request}
            options["provider_options"] = request.get("options", {})
            shaped[key] = request | {"options": options}
    if "turn" in shaped:
        shaped["turn"] = _in_domain_shape(shaped["turn"])
    if "lines" in shaped.get("events", ()):
        entries = [_event_in(line) for line in shaped["events"]["lines"]]
        shaped["events"] = shaped["events"] | {"entries": entries}
    return shaped


def _event_in(line: str) -> LoggedEvent:
    """Release 0.5.0 stored each event as its line, such as `1.5s tool: Bash make`."""
    seconds, _, rest = line.partition("s ")
    kind, _, text = rest.partition(": ")
    try:
        return LoggedEvent(float(seconds), kind, text)
    except ValueError:
        return LoggedEvent(0, "event", line)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
