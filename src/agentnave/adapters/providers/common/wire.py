"""Reading JSON that a CLI wrote. Any field may be missing or of any type, and nothing raises."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

JsonObject = dict[str, Any]

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_LARGEST_COUNT = 2**53
# `type` itself would narrow a value to a container of unknowns, and each `cast` costs a call.
_type_of: Callable[[object], object] = type


def parse_object(line: bytes | str) -> JsonObject | None:
    """The line's object, with every string in it valid Unicode; None for anything else."""
    try:
        value: Any = from_json(line, allow_inf_nan=False, cache_strings="keys")
    except (ValueError, TypeError):
        value = _parse_damaged(line)
    return value if _type_of(value) is dict else None


def _parse_damaged(line: bytes | str) -> object:
    """Invalid bytes and half surrogate pairs become U+FFFD; a banner before the object goes."""
    text = line if isinstance(line, str) else line.decode(errors="replace")
    start = text.find("{")
    if start < 0:
        return None
    try:
        value = json.loads(text[start:], strict=False, parse_constant=lambda _: None)
        return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return None


def parse_objects(text: str) -> list[JsonObject]:
    return [found for line in text.split("\n") if (found := parse_object(line)) is not None]


def encode_line(message: object) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def json_text(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        return ""


def value_at(value: Any, *path: str) -> object:
    for key in path:
        value = value.get(key) if _type_of(value) is dict else None
    return value


# These run several times for every line that a CLI prints, nearly always with one key. So each
# takes that step itself.


def text_at(value: Any, key: str | None = None, *deeper: str) -> str:
    if key is not None:
        value = value.get(key) if _type_of(value) is dict else None
    if deeper:
        value = value_at(value, *deeper)
    return value if _type_of(value) is str else ""


def object_at(value: Any, key: str | None = None, *deeper: str) -> JsonObject:
    if key is not None:
        value = value.get(key) if _type_of(value) is dict else None
    if deeper:
        value = value_at(value, *deeper)
    return value if _type_of(value) is dict else {}


def list_at(value: Any, key: str, *deeper: str) -> list[object]:
    value = value.get(key) if _type_of(value) is dict else None
    if deeper:
        value = value_at(value, *deeper)
    return value if _type_of(value) is list else []


def count_at(value: object, *path: str) -> int | None:
    """A whole number, zero or more."""
    found = value_at(value, *path)
    return found if type(found) is int and 0 <= found <= _LARGEST_COUNT else None


def amount_at(value: object, *path: str) -> float | None:
    """A finite number, zero or more."""
    found = value_at(value, *path)
    if isinstance(found, float):
        return found if math.isfinite(found) and 0 <= found <= _LARGEST_COUNT else None
    return count_at(found)
