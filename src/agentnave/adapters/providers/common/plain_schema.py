"""Whether a CLI's own `--json-schema` can be trusted with a schema.

Such a CLI takes an object's schema only, reads it as one fixed draft, and exits on a keyword that
it does not know. So it gets only schemas that mean the same in every draft.
"""

from agentnave.adapters.providers.common.wire import JsonObject, json_text, list_at, object_at
from agentnave.domain.request import JsonSchema

_LONGEST_ARGUMENT_BYTES = 100_000  # Linux refuses one of 128 KiB
_PLAIN_KEYWORDS = {
    *("type", "title", "description", "enum", "const", "anyOf"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("minimum", "maximum", "minLength", "maxLength"),
}


def plain_schema_text(schema: JsonSchema | None) -> str | None:
    """The schema as an argument, or None if the prompt must carry it instead."""
    root = {key: value for key, value in (schema or {}).items() if key != "$schema"}
    # The schema becomes a tool's input schema, whose root cannot be a choice.
    if root.get("type") != "object" or root.keys() & {"anyOf", "enum", "const"}:
        return None
    text = json_text(root)
    fits = len(text.encode(errors="replace")) <= _LONGEST_ARGUMENT_BYTES
    return text if fits and _is_plain(root) else None


def _is_plain(schema: JsonObject) -> bool:
    if not schema.keys() <= _PLAIN_KEYWORDS or schema.get("enum") == []:
        return False
    parts = [*object_at(schema, "properties").values(), *list_at(schema, "anyOf")]
    parts += [schema[key] for key in ("items", "additionalProperties") if key in schema]
    return all(type(part) in (bool, dict) and _is_plain(object_at(part)) for part in parts)
