"""Writing TOML, which the standard library can only read."""

import json
from collections.abc import Mapping
from typing import cast


def toml_value(value: object) -> str:
    """A string, number, boolean, list of those, or table, on one line."""
    if isinstance(value, Mapping):
        pairs = cast(Mapping[str, object], value).items()
        return "{" + ",".join(f"{toml_value(key)}={toml_value(item)}" for key, item in pairs) + "}"
    # JSON writes the others as TOML does, except that TOML forbids a bare DEL character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
