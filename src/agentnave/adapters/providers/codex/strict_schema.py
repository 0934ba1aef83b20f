"""Whether OpenAI's strict structured output takes a schema. It fails the request if not.

The test errs towards no, which only means that the schema is sent as an instruction instead.
"""

from agentnave.adapters.providers.common.wire import JsonObject, json_text, list_at, object_at

_NOTES = {"type", "title", "description"}
_NUMBER = {"enum", "minimum", "maximum"}
_KEYWORDS: dict[str, set[str]] = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "minItems", "maxItems"},
    "string": {"enum"},
    "integer": _NUMBER,
    "number": _NUMBER,
    "boolean": set(),
    "null": set(),
}
_MOST_LEVELS = 5
# Too short to reach any of the limits on properties, enum values and the length of their names.
_MOST_CHARS = 7500
_MOST_ENUM_VALUES = 100


def is_strict(schema: JsonObject) -> bool:
    is_small = len(json_text(schema)) <= _MOST_CHARS
    return is_small and schema.get("type") == "object" and _is_strict_node(schema, 1)


def _is_strict_node(node: JsonObject, level: int) -> bool:
    if level > _MOST_LEVELS:
        return False
    if choices := list_at(node, "anyOf"):
        is_alone = node.keys() <= {"anyOf", "title", "description"}
        return is_alone and all(_is_strict_node(object_at(one), level) for one in choices)
    types = [str(name) for name in list_at(node, "type") or [node.get("type")]]
    if not _KEYWORDS.keys() >= set(types):
        return False
    if not node.keys() <= _NOTES.union(*(_KEYWORDS[name] for name in types)):
        return False
    if "enum" in node and not _is_plain_enum(list_at(node, "enum")):
        return False
    children = [node.get("items")] if "array" in types else []
    if "object" in types:
        properties = object_at(node, "properties")
        is_closed = node.get("additionalProperties") is False
        required = set(map(str, list_at(node, "required")))
        if not (properties and is_closed and required == properties.keys()):
            return False
        children += properties.values()
    return all(_is_strict_node(object_at(child), level + 1) for child in children)


def _is_plain_enum(values: list[object]) -> bool:
    has_escapes = "\\" in json_text(values)
    return 0 < len(values) <= _MOST_ENUM_VALUES and not has_escapes
