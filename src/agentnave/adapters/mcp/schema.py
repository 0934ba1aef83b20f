"""Makes a tool's JSON Schemas from its argument model and its reply model.

The schemas are flat: no references, no titles and no `anyOf`. Some hosts cannot read those, and all
of them pay for every word. They are read straight from the models' fields, because pydantic's own
generator must first build every validator, which would slow down each start of the server. A test
holds them to what pydantic generates.
"""

from collections.abc import Iterable
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, WithJsonSchema
from pydantic.fields import FieldInfo

from agentnave.adapters.mcp.arguments import Arguments
from agentnave.adapters.mcp.reply import Json, Reply

_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean"}
# From the name of a pydantic constraint to its JSON Schema keyword.
_KEYWORDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "pattern": "pattern",
    "description": "description",
}
_TEXT_KEYWORDS = _KEYWORDS | {"min_length": "minLength", "max_length": "maxLength"}
_LIST_KEYWORDS = _KEYWORDS | {"min_length": "minItems", "max_length": "maxItems"}


def input_schema(model: type[Arguments]) -> Json:
    """Refuses unknown keys, and shows each default other than None."""
    properties: Json = {}
    for name, field in model.model_fields.items():
        properties[name] = _with_constraints(_of_type(field.annotation), [field])
        if not field.is_required() and field.default is not None:
            properties[name]["default"] = field.default
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"required": required} if (required := _required(model)) else {})


@cache
def output_schema(model: type[Reply]) -> Json:
    """Allows unknown keys, since a later release may add some. Callers share the result."""
    properties: Json = {}
    for name, field in model.model_fields.items():
        properties[name] = schema = _with_constraints(_of_type(field.annotation), [field])
        # A field with a default is left out, and so is never null.
        if field.is_required() and NoneType in get_args(field.annotation):
            schema["type"] = [schema["type"], "null"]
    return {"type": "object", "properties": properties, "required": _required(model)}


def without_none(annotation: Any) -> Any:
    """`X` for `X | None`, and any other type as it is."""
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    (only,) = (member for member in get_args(annotation) if member is not NoneType)
    return only


def _required(model: type[BaseModel]) -> list[str]:
    return [name for name, field in model.model_fields.items() if field.is_required()]


def _of_type(annotation: Any) -> Json:
    annotation = without_none(annotation)
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return {}
    if origin is Annotated:
        return _with_constraints(_of_type(parts[0]), parts[1:])
    if origin is Literal:
        return {"type": "string", "enum": list(parts)}
    if origin in (list, tuple):
        return {"type": "array", "items": _of_type(parts[0])}
    if origin is dict:
        values = _of_type(parts[1])
        return {"type": "object"} | ({"additionalProperties": values} if values else {})
    if annotation in _TYPE_NAMES:
        return {"type": _TYPE_NAMES[annotation]}
    if issubclass(annotation, StrEnum):
        return {"type": "string", "enum": [member.value for member in annotation]}
    if issubclass(annotation, Arguments):
        return input_schema(annotation)
    if issubclass(annotation, Reply):
        return dict(output_schema(annotation))
    raise TypeError(f"{annotation} has no JSON Schema here; add it to {__name__}")


def _with_constraints(schema: Json, constraints: Iterable[object]) -> Json:
    keywords = _LIST_KEYWORDS if schema.get("type") == "array" else _TEXT_KEYWORDS
    for constraint in constraints:
        if isinstance(constraint, WithJsonSchema):
            return dict(constraint.json_schema or {})
        if isinstance(constraint, FieldInfo):
            schema = _with_constraints(schema, constraint.metadata)
        for name, keyword in keywords.items():
            if (value := getattr(constraint, name, None)) is not None:
                schema[keyword] = value
    return schema
