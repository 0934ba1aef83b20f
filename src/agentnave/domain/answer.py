"""Telling a turn's answer from its narration, and finding the JSON in it."""

import json
import math
import re

from agentnave.domain import limits

_FENCED_BLOCK = re.compile(r"^```[\w-]*[ \t]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_JSON_START = re.compile(r"^[\[{]", re.MULTILINE)


class TurnText:
    """The model's text in one turn. Only the last message is kept, and only up to the limit."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._before_background = ""
        self.is_open = False
        """Nothing, such as a tool call, has come after the last message."""

    def add(self, text: str, continues: bool) -> None:
        if not (continues and self.is_open):
            self._parts, self._length, self.is_open = [text], len(text), True
        elif self._length <= limits.ANSWER_BYTES:
            self._parts.append(text)
            self._length += len(text)

    def hold(self, answer: str) -> None:
        """Keep an answer given before background work ended, so that nothing replaces it."""
        self._before_background = self._after_held(answer)[: limits.ANSWER_BYTES + 1]
        self._parts, self._length, self.is_open = [], 0, False

    @property
    def last_message(self) -> str:
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0] if self._parts else ""

    @property
    def so_far(self) -> str:
        return self._after_held(self.last_message)

    def answer(self, reported: str | None) -> str:
        if reported is None:
            reported = self.last_message if self.is_open else ""
        return self._after_held(reported)

    def _after_held(self, text: str) -> str:
        return "\n\n".join(part for part in (self._before_background, text) if part)


def json_in(answer: str) -> str | None:
    """The answer's JSON value as compact text. Models wrap it in fences or lead in with prose."""
    candidates = [answer]
    if fenced := _FENCED_BLOCK.findall(answer):
        candidates.append(fenced[-1])
    if start := _JSON_START.search(answer):
        candidates.append(answer[start.start() :])
    for candidate in candidates:
        try:
            value = json.loads(candidate, parse_float=_finite, parse_constant=_finite)
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        except (ValueError, RecursionError):
            continue
        return text.encode(errors="replace").decode()
    return None


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(literal)
    return number
