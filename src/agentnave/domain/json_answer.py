"""Finds the JSON value in an answer. Models wrap it in a code fence, or in prose."""

import json
import math
import re
from typing import Any

_FENCED_BLOCK = re.compile(r"^```[\w-]*[ \t]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_START_OF_A_LINE = re.compile(r"^[\[{]", re.MULTILINE)
# What follows such a start is meant as data. If it does not parse, the answer is broken.
_START_OF_DATA = r"""\{\s*(?:["']|\w+\s*:)|\[\s*["{\[]"""
# These may as well be prose, as in "see [1]" or "[1-3]".
_START_IN_PROSE = re.compile(rf"(?P<data>{_START_OF_DATA})|\{{\s*\}}|\[\s*(?:[-\d\]]|true|false)")
_MOST_STARTS = 100
_ROOT_TYPES: dict[str, type] = {"object": dict, "array": list}


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(literal)
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def json_in(answer: str, root_type: object = None) -> str | None:
    """The answer's JSON value as compact text; None if it has none, or several to choose from.

    `root_type` is the schema's `type`. In prose, only an object or array of that type counts.
    """
    candidates = [answer]
    if fenced := _FENCED_BLOCK.findall(answer):
        candidates.append(fenced[-1])
    if start := _START_OF_A_LINE.search(answer):
        candidates.append(answer[start.start() :])
    for candidate in candidates:
        try:
            return _compact(_DECODER.decode(candidate))
        except (ValueError, RecursionError):
            continue
    return _only_value_in_prose(answer, _ROOT_TYPES.get(str(root_type), object))


def _only_value_in_prose(answer: str, wanted: type) -> str | None:
    found: set[str] = set()
    position = 0
    for _ in range(_MOST_STARTS):
        if (start := _START_IN_PROSE.search(answer, position)) is None:
            return found.pop() if len(found) == 1 else None
        try:
            value, position = _DECODER.raw_decode(answer, start.start())
            if isinstance(value, wanted):
                found.add(_compact(value))
        except (ValueError, RecursionError):
            # Going on would find a part of the broken value, and take it for the whole.
            if start["data"]:
                return None
            position = start.end()
    return None


def _compact(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace").decode()
