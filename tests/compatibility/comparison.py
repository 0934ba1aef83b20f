"""Finds what a release promised and the present code does not keep. Additions are no break."""

import math

_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")
_TYPES = ("null", "boolean", "number", "string", "array", "object")
_BOUNDS = {
    "minLength": "string",
    "maxLength": "string",
    "minItems": "array",
    "maxItems": "array",
    "minProperties": "object",
    "maxProperties": "object",
}
_COMPARED = {
    *_BOUNDS,
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("type", "enum", "const", "items", "properties", "required", "additionalProperties"),
}
_REMARKS = {"title", "description", "default", "examples", "deprecated", "$defs", "$schema"}


def differences(old, new, where=""):
    """Where `new` is not `old`, leaving out the keys that an object has gained."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from differences(old[key], new[key], f"{where}/{key}")
            else:
                yield f"{where}/{key}: removed"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where}/{index}")
    elif old != new:
        yield f"{where}: changed from {old!r} to {new!r}"


def breaks(old, new, where=""):
    """Compares two results of `interface.describe`, or the same part of each."""
    for key, before in old.items():
        here = f"{where}/{key}"
        if key not in new:
            yield f"{here}: removed"
        elif where.startswith("/tools/") and key in ("input", "output"):
            schemas = _inlined(before, before), _inlined(new[key], new[key])
            yield from _schema_breaks(*schemas, here, is_input=key == "input")
        elif key == "parameters":
            yield from _signature_breaks(before, new[key], where)
        elif isinstance(before, dict):
            yield from breaks(before, new[key], here)
        else:
            yield from differences(before, new[key], here)


def _signature_breaks(old, new, where):
    by_name = {parameter["name"]: parameter for parameter in new}
    kept = []
    for position, before in enumerate(old):
        here, kind = f"{where}/{before['name']}", before["kind"]
        if kind in _VARIADIC:
            after = next((parameter for parameter in new if parameter["kind"] == kind), None)
        elif kind == "POSITIONAL_ONLY":
            after = new[position] if position < len(new) else None
        else:
            after = by_name.get(before["name"])
        if after is None:
            yield f"{here}: removed"
            continue
        kept.append(after)
        if after["kind"] not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{here}: changed from {kind} to {after['kind']}"
        elif kind in _POSITIONAL and new.index(after) != position:
            yield f"{here}: moved"
        if before["default"] not in (None, after["default"]):
            yield f"{here}: default changed"
    for after in new:
        if after not in kept and after["default"] is None and after["kind"] not in _VARIADIC:
            yield f"{where}/{after['name']}: newly required"


def _inlined(schema, root):
    """The schema with each `$ref` replaced by what it points to."""
    if isinstance(schema, list):
        return [_inlined(item, root) for item in schema]
    if not isinstance(schema, dict):
        return schema
    inlined = {key: _inlined(schema[key], root) for key in schema if key not in ("$ref", "$defs")}
    if "$ref" in schema:
        return _inlined(root["$defs"][schema["$ref"].removeprefix("#/$defs/")], root) | inlined
    return inlined


def _by_type(schema):
    """The schema's rules for each JSON type that it allows, however the choice is spelled."""
    if isinstance(schema, bool):
        return _by_type({}) if schema else {}
    if "anyOf" in schema:
        shared = {key: value for key, value in schema.items() if key != "anyOf"}
        choices = [_by_type(shared | choice) for choice in schema["anyOf"]]
        return {name: rules for choice in choices for name, rules in choice.items()}
    if "const" in schema:
        schema = schema | {"enum": [schema["const"]]}
    names = schema.get("type", _TYPES)
    return dict.fromkeys([names] if isinstance(names, str) else names, schema)


def _schema_breaks(old, new, where, is_input):
    """An argument must take all that it took. A result must keep its fields and their types."""
    if old == new:
        return
    has_default = isinstance(old, dict) and old.get("default") is not None
    if (
        is_input
        and has_default
        and (new is True or not new or old["default"] != new.get("default"))
    ):
        yield f"{where}: default changed"
    before, after = _by_type(old), _by_type(new)
    if not is_input and len(before) < len(_TYPES):
        for name in after.keys() - before.keys():
            yield f"{where}: may now be {name}"
    for name, rules in before.items():
        if (later := after.get(name, after.get("number") if name == "integer" else None)) is None:
            yield f"{where}: type {name} removed"
            continue
        if name != "null":
            yield from _value_breaks(name, rules, later, where, is_input)
        if name == "array":
            items = rules.get("items", True), later.get("items", True)
            yield from _schema_breaks(*items, f"{where}/items", is_input)
        if name == "object":
            yield from _object_breaks(rules, later, where, is_input)


def _value_breaks(name, old, new, where, is_input):
    if "enum" in new and "enum" in old:
        for value in old["enum"]:
            if value is not None and value not in new["enum"]:
                yield f"{where}: value {value!r} removed"
    if not is_input:
        return
    if "enum" in new and "enum" not in old:
        yield f"{where}: narrowed to a list of values"
    for key in (key for key, kind in _BOUNDS.items() if kind == name):
        sign, unbounded = (1, 0) if key.startswith("min") else (-1, math.inf)
        if sign * new.get(key, unbounded) > sign * old.get(key, unbounded):
            yield f"{where}: {key} narrowed"
    if name in ("integer", "number"):
        for key, sign in (("Minimum", 1), ("Maximum", -1)):
            if _strictness(new, key, sign) > _strictness(old, key, sign):
                yield f"{where}: {key.lower()} narrowed"
    # A rule that is not understood here, such as `pattern`, counts as a narrower one.
    for key in new.keys() - _COMPARED - _REMARKS:
        if new[key] != old.get(key):
            yield f"{where}: {key} narrowed"


def _strictness(rules, key, sign):
    """A number's lower or upper bound, as a value that is greater when the bound allows less."""
    bounds = ((key.lower(), False), (f"exclusive{key}", True))
    given = [(sign * rules[name], is_exclusive) for name, is_exclusive in bounds if name in rules]
    return max(given, default=(-math.inf, False))


def _object_breaks(old, new, where, is_input):
    for key, schema in old.get("properties", {}).items():
        if key in new.get("properties", {}):
            yield from _schema_breaks(schema, new["properties"][key], f"{where}/{key}", is_input)
        else:
            yield f"{where}/{key}: removed"
    before, after = set(old.get("required", ())), set(new.get("required", ()))
    for key in after - before if is_input else before - after:
        yield f"{where}/{key}: {'newly required' if is_input else 'made optional'}"
    others = old.get("additionalProperties", True), new.get("additionalProperties", True)
    if is_input or isinstance(others[0], dict):
        yield from _schema_breaks(*others, f"{where}/*", is_input)
