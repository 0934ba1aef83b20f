"""The notations in which hosts take a registration."""

import json
import shlex
from collections.abc import Mapping
from typing import Any, cast

from agentnave.adapters.providers.common.toml import toml_value


def json_document(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def command(words: str, json_argument: Mapping[str, Any]) -> str:
    return f"{words} {shlex.quote(json_document(json_argument).rstrip())}\n"


def toml_table(name: str, values: Mapping[str, Any]) -> str:
    """Starts with a blank line, so that it can be appended to a file that lacks a last newline."""
    tables = {key: cast(Mapping[str, Any], v) for key, v in values.items() if isinstance(v, dict)}
    lines = [f"{key} = {toml_value(v)}\n" for key, v in values.items() if key not in tables]
    inner = [toml_table(f"{name}.{key}", table) for key, table in tables.items()]
    return "".join([f"\n[{name}]\n", *lines, *inner])
