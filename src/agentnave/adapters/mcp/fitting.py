"""Makes a reply fit in `room` characters, which is the setting `MAX_OUTPUT_CHARS`.

The server passes every reply through `fit`, which gives things up in this order:

1. A text that only repeats a JSON value beside it. Nothing is lost, so nothing is said.
2. The rest of long texts and lists, by each field's rule. All get the same allowance, the largest
   that fits, so short ones stay whole.
3. JSON values, the largest first, if texts would otherwise become too short to say anything.

`fit` never drops an entry of a list that is declared `Whole`, since the handler must know which
entries were sent. Such a handler first asks `how_many_fit`.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from enum import EnumType
from functools import cache
from typing import Any, Literal, NamedTuple, cast, get_args, get_origin

from agentnave.adapters.mcp.reply import Json, Reply, encode
from agentnave.adapters.mcp.schema import without_none
from agentnave.adapters.mcp.shortening import DefaultRule, KeepStart, Rule, Whole, WholeJson

# Below this a text says nothing, and it is better to send its entry with the next reply.
_LEAST_ALLOWANCE = 160
# A JSON value this short takes less room than the note that would replace it.
_TINY_JSON_CHARS = 50


class _FieldPlan(NamedTuple):
    name: str
    rule: Rule
    inner: type[Reply] | None
    """The model of the object, or list of objects, that the field holds."""


class _Place(NamedTuple):
    """One field of one object, somewhere in a reply."""

    fields: Json
    name: str
    rule: Rule


def fit(model: type[Reply], whole: Json, room: int) -> Json:
    """The JSON to send. `whole` is `as_json()` of a `model`, and may be changed."""
    places = list(_places(model, whole))
    json_chars = sum(len(at.fields[at.name]) for at in places if isinstance(at.rule, WholeJson))
    if json_chars <= room and len(encode(reply := _shortened(model, whole, room))) <= room:
        return reply

    def size_at(allowance: int) -> int:
        return len(encode(_shortened(model, whole, allowance)))

    for fields, name, rule in places:
        if isinstance(rule, KeepStart) and rule.is_duplicate(fields, name):
            fields[name] = ""
    removed = _remove_json_values(places)
    spare = room - size_at(_LEAST_ALLOWANCE)
    for place, text in sorted(removed, key=lambda pair: len(pair[1])):
        if (spare := spare - len(text)) >= 0:
            place.fields[place.name] = text
    return _shortened(model, whole, max(0, bisect_right(range(room), room, key=size_at) - 1))


def how_many_fit(entries: Iterable[Reply], frame: Reply, room: int) -> int:
    """How many of the first entries `frame` has room for, once `fit` has shortened them.

    `frame` is the reply without its entries.
    """
    spare, count = room - smallest_size(frame), 0
    for entry in entries:
        if (spare := spare - smallest_size(entry) - len(",")) < 0:
            break
        count += 1
    return count


def smallest_size(reply: Reply) -> int:
    """The characters that a reply takes when it is as short as it can usefully be."""
    whole = reply.as_json()
    _remove_json_values(_places(type(reply), whole))
    return len(encode(_shortened(type(reply), whole, _LEAST_ALLOWANCE)))


def _remove_json_values(places: Iterable[_Place]) -> list[tuple[_Place, str]]:
    """Marks each `WholeJson` field as left out, and returns the texts that they held."""
    removed: list[tuple[_Place, str]] = []
    for place in places:
        if isinstance(place.rule, WholeJson) and len(place.fields[place.name]) > _TINY_JSON_CHARS:
            removed.append((place, place.fields[place.name]))
            place.fields[place.name] = None
    return removed


def _shortened(model: type[Reply], whole: Json, allowance: int) -> Json:
    """A copy of `whole` in which each field's rule has been applied."""
    fields, notes = dict(whole), list[str]()
    for name, rule, inner in _plan(model):
        if name not in whole:
            continue
        if (value := whole[name]) is None and not isinstance(rule, WholeJson):
            continue
        if inner:
            objects = [_shortened(inner, item, allowance) for item in _objects_in(value)]
            fields[name] = objects if isinstance(value, list) else objects[0]
        if note := rule.shorten(fields, name, allowance):
            notes.append(note)
    if notes:
        fields["warnings"] = [*fields.get("warnings", ()), *notes]
    return fields


def _places(model: type[Reply], fields: Json) -> Iterator[_Place]:
    """The fields, at any depth, that `fit` may empty or leave out."""
    for name, rule, inner in _plan(model):
        if (value := fields.get(name)) is None:
            continue
        if inner:
            for item in _objects_in(value):
                yield from _places(inner, item)
        elif isinstance(rule, (KeepStart, WholeJson)):
            yield _Place(fields, name, rule)


def _objects_in(value: Any) -> list[Json]:
    return cast("list[Json]", value if isinstance(value, list) else [value])


@cache
def _plan(model: type[Reply]) -> list[_FieldPlan]:
    """The fields of a model that can be long, each with its rule."""
    plan: list[_FieldPlan] = []
    for name, field in model.model_fields.items():
        kind = without_none(field.annotation)
        if kind in (int, float, bool) or get_origin(kind) is Literal or isinstance(kind, EnumType):
            continue
        is_list = get_origin(kind) in (list, tuple)
        item = get_args(kind)[0] if is_list else kind
        inner = item if isinstance(item, type) and issubclass(item, Reply) else None
        default = Whole() if inner and not is_list else DefaultRule()
        rule = next((rule for rule in field.metadata if isinstance(rule, Rule)), default)
        plan.append(_FieldPlan(name, rule, inner))
    return plan
