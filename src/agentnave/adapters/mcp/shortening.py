"""The ways to shorten one field of a reply. A field declares its rule with `Annotated`:

    message: Annotated[str, KeepStart(view=View.DETAILS)]

A field that declares nothing gets `DefaultRule`. `fitting.py` chooses the allowance: the number of
characters that each text or list may take.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

from pydantic_core import from_json

from agentnave.adapters.mcp.reply import Json, encode
from agentnave.domain.text import json_size, prefix_within
from agentnave.domain.views import View

# JSON spells one character with at most six, as in \u0001.
_LONGEST_ESCAPE = 6
# `DefaultRule` leaves this much alone, so that it never cuts an id or a name.
_SHORT_CHARS = 256
_CODE_FENCE = re.compile(r"```[\w-]*\s(.*)```", re.DOTALL)


class Rule:
    def shorten(self, fields: Json, name: str, allowance: int) -> str | None:
        """Changes `fields[name]` in place. May return a note for the object's `warnings`."""
        raise NotImplementedError


class Whole(Rule):
    """Never shortens the field. Only for one whose size is limited elsewhere."""

    def shorten(self, fields: Json, name: str, allowance: int) -> None:
        return None


class Always(Rule):
    """Applies a fixed limit, however much room the reply has."""

    def __init__(self, limit: Callable[[Any], object]) -> None:
        self._limit = limit

    def shorten(self, fields: Json, name: str, allowance: int) -> None:
        fields[name] = self._limit(fields[name])


class KeepStart(Rule):
    """Keeps the start of a text, followed by a mark that names the `view` which has all of it.

    `flag` names a field to set when the text is cut. `may_repeat` names a `WholeJson` field that
    the text may merely repeat.
    """

    def __init__(self, view: View, flag: str | None = None, may_repeat: str | None = None) -> None:
        self._view = view
        self._flag = flag
        self._may_repeat = may_repeat

    def shorten(self, fields: Json, name: str, allowance: int) -> None:
        whole = fields[name]
        fields[name] = _start_of(whole, allowance, self._view)
        if self._flag and fields[name] is not whole:
            fields[self._flag] = True

    def is_duplicate(self, fields: Json, name: str) -> bool:
        """Whether the text is only that JSON value, apart from white space and a code fence."""
        if self._may_repeat not in fields:
            return False
        text, value = fields[name].strip(), fields[self._may_repeat]
        if fenced := _CODE_FENCE.fullmatch(text):
            text = fenced[1]
        try:
            return text == value or json.loads(text) == json.loads(value)
        except (ValueError, RecursionError):
            return False


class KeepEnd(Rule):
    """Keeps the end of a text, after an ellipsis."""

    def shorten(self, fields: Json, name: str, allowance: int) -> None:
        if (end := _suffix_within(fields[name], allowance)) != fields[name]:
            fields[name] = f"…{end}"


class KeepBothEnds(Rule):
    """Drops the middle of a text."""

    def shorten(self, fields: Json, name: str, allowance: int) -> None:
        fields[name] = both_ends(fields[name], allowance)


class KeepFirstItems(Rule):
    """Keeps the first items of a list, each whole, and notes how many there were."""

    def __init__(self, view: View | None) -> None:
        self._view = view

    def shorten(self, fields: Json, name: str, allowance: int) -> str | None:
        items = fields[name]
        fields[name] = shown = _first_items(items, allowance)
        if len(shown) == len(items):
            return None
        return f"{name} shows {len(shown)} of {len(items)}{_where(self._view)}."


class KeepFirstTexts(Rule):
    """Keeps the first texts of a list, then the start of the next, then a count of the others."""

    def __init__(self, view: View) -> None:
        self._view = view

    def shorten(self, fields: Json, name: str, allowance: int) -> None:
        texts = fields[name]
        fields[name] = shown = _first_items(texts, allowance)
        if rest := texts[len(shown) :]:
            spare = allowance - sum(len(encode(text)) + 1 for text in shown)
            shown.append(_start_of(rest[0], spare, self._view))
            if rest[1:]:
                shown.append(f"[{len(rest) - 1} more{_where(self._view)}]")


class WholeJson(Rule):
    """For a field that holds JSON text. Its value is sent whole, or is left out with a note.

    `fitting.py` decides which, and asks for the latter by setting the field to None.
    """

    def __init__(self, view: View) -> None:
        self._view = view

    def shorten(self, fields: Json, name: str, allowance: int) -> str | None:
        if fields[name] is not None:
            # This parser refuses over 200 levels of nesting. The SDK cannot send many more.
            with suppress(ValueError):
                fields[name] = from_json(fields[name])
                return None
        del fields[name]
        return f'{name} did not fit; read it with read_agent(view="{self._view}").'


class DefaultRule(Rule):
    """Keeps the start of a long text, list or mapping, and says that it was cut."""

    def shorten(self, fields: Json, name: str, allowance: int) -> str | None:
        value, allowance = fields[name], max(allowance, _SHORT_CHARS)
        if isinstance(value, str) and len(value) > _SHORT_CHARS:
            fields[name] = _start_of(value, allowance, None)
        elif isinstance(value, list):
            return KeepFirstItems(None).shorten(fields, name, allowance)
        elif isinstance(value, dict):
            fields[name] = list(cast(Json, value).items())
            note = KeepFirstItems(None).shorten(fields, name, allowance)
            fields[name] = dict(fields[name])
            return note
        return None


def both_ends(text: str, allowance: int) -> str:
    """The text without its middle. It suits an error, whose end says what to do next."""
    if len(text) <= allowance and json_size(text) <= allowance:
        return text
    end = _suffix_within(text, allowance // 3)
    return f"{prefix_within(text, allowance - allowance // 3 - 1)}…{end}"


def _start_of(text: str, allowance: int, view: View | None) -> str:
    """The start of the text and a mark. Returns the text itself unless that makes it shorter."""
    if len(text) * _LONGEST_ESCAPE <= allowance:
        return text
    shown = prefix_within(text, allowance)
    mark = f"… [cut at {len(shown)} of {len(text)} characters{_where(view)}]"
    if len(text) - len(shown) <= len(mark) and json_size(text[len(shown) :]) <= len(mark):
        return text
    return shown + mark


def _suffix_within(text: str, allowance: int) -> str:
    return prefix_within(text[: -allowance - 1 : -1], allowance)[::-1]


def _first_items(items: Sequence[Any], allowance: int) -> list[Any]:
    shown: list[Any] = []
    for item in items:
        # Its length is enough to rule out a huge text, which would be slow to encode.
        if isinstance(item, str) and len(item) > allowance:
            break
        if (allowance := allowance - len(encode(item)) - 1) < 0:
            break
        shown.append(item)
    return shown


def _where(view: View | None) -> str:
    return f'; read_agent(view="{view}") has all' if view else ""
