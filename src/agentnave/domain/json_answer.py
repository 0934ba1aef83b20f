"""Finds the JSON value in an answer. Models wrap it in a code fence, or in prose."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_FENCE = re.compile(r"^```", re.MULTILINE)
_FENCED_BLOCK = re.compile(r"^```[\w-]*[ \t]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_OPEN_BLOCK = re.compile(r"[\w-]*[ \t]*\n(.*)", re.DOTALL)
_START_OF_A_LINE = re.compile(r"^[\[{]", re.MULTILINE)
# What follows such a start is meant as data. If it does not parse, the answer is broken.
_START_OF_DATA = r"""\{\s*(?:["']|\w+\s*:)|\[\s*(?:["{\[]|-?[\d.]+\s*,|\Z)"""
# The others may as well be prose, as in "see [1]", "[1-3]" or "- [ ] to do".
_START_IN_PROSE = re.compile(rf"(?P<data>{_START_OF_DATA})|\{{\s*\}}|\[\s*(?:[-\d\]]|true|false)")
_LEAD_IN = re.compile(r"(?:\A|:|\n)[\s`*]*\Z")
_END_OF_A_LINE = re.compile(r"[ \t`*.]*(?:\r?\n|\Z)")
_MOST_STARTS = 100
_ROOT_TYPES: dict[str, type] = {"object": dict, "array": list}

_SEVERAL = "The answer has several JSON values, and structured_output is the last. Check output."
_IN_A_SENTENCE = "structured_output was taken from the middle of a sentence. Check output."


@dataclass(frozen=True, slots=True)
class FoundJson:
    text: str
    """Compact."""
    doubt: str | None = None
    """A warning, if the model may not have meant this value as its answer."""


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(literal)
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def json_in(answer: str, root_type: object = None) -> FoundJson | None:
    """The answer's JSON value; None if it has none, a broken one, or several to choose from.

    `root_type` is the schema's `type`. In prose, only an object or array of that type counts.
    """
    if whole := _parsed(answer):
        return FoundJson(whole)
    blocks = list(_code_blocks(answer))
    if blocks and (last := _parsed(blocks[-1])):
        has_others = set(filter(None, map(_parsed, blocks))) != {last}
        return FoundJson(last, _SEVERAL if has_others else None)
    if (start := _START_OF_A_LINE.search(answer)) and (rest := _parsed(answer[start.start() :])):
        return FoundJson(rest)
    return _only_value_in_prose(answer, _ROOT_TYPES.get(str(root_type), object))


def _code_blocks(answer: str) -> Iterator[str]:
    """The last one may be open, if the answer was cut off in it."""
    yield from _FENCED_BLOCK.findall(answer)
    pieces = _FENCE.split(answer)
    if len(pieces) % 2 == 0 and (unclosed := _OPEN_BLOCK.fullmatch(pieces[-1])):
        yield unclosed[1]


def _only_value_in_prose(answer: str, wanted: type) -> FoundJson | None:
    found: dict[str, bool] = {}
    """Each value, and whether it is set apart from the sentences."""
    position = 0
    for _ in range(_MOST_STARTS):
        if (start := _START_IN_PROSE.search(answer, position)) is None:
            values = [FoundJson(text, None if ok else _IN_A_SENTENCE) for text, ok in found.items()]
            return values[0] if len(values) == 1 else None
        try:
            value, position = _DECODER.raw_decode(answer, start.start())
            text = _compact(value)
        except (ValueError, RecursionError):
            # Going on would find a part of the broken value, and take it for the whole.
            if start["data"]:
                return None
            position = start.end()
            continue
        before = answer[max(0, start.start() - 40) : start.start()]
        is_apart = bool(_LEAD_IN.search(before) and _END_OF_A_LINE.match(answer, position))
        is_subscript = before[-1:].isalnum()
        if isinstance(value, wanted) and (is_apart or (start["data"] and not is_subscript)):
            found[text] = found.get(text, False) or is_apart
    return None


def _parsed(text: str) -> str | None:
    with suppress(ValueError, RecursionError):
        return _compact(_DECODER.decode(text))
    return None


def _compact(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace").decode()
