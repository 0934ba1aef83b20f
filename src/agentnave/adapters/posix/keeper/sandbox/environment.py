"""The environment of a sandboxed command: no keys, and no cache that it could spoil."""

from __future__ import annotations

import os
import re

from .rules import expand

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from .rules import Rules


def existing_caches(rules: Rules) -> dict[str, str]:
    """The real path of each of the user's caches, by its pattern."""
    found: dict[str, str] = {}
    for _, *patterns in rules.caches:
        for pattern in patterns:
            if paths := expand([pattern], rules.environ):
                if os.path.isdir(paths[-1]) and not rules.is_hidden(paths[-1]):
                    found[patterns[0]] = paths[-1]
                break
    return found


def variables_for(rules: Rules, layered: Collection[str]) -> dict[str, str]:
    """`layered` has the caches that the command sees through a layer of its own.

    Each other cache is moved to the private temporary folder, if a variable can move it.
    """
    is_secret = re.compile(rules.secret_names, re.IGNORECASE).search
    variables = {name: value for name, value in rules.environ.items() if not is_secret(name)}
    for variable, pattern, *_ in rules.caches:
        if variable and pattern not in layered:
            variables[variable] = os.path.join(rules.temp, ".cache", variable)
    variables.update(dict.fromkeys(("TMPDIR", "TMP", "TEMP"), rules.temp))
    variables.update(
        TMPPREFIX=os.path.join(rules.temp, "zsh"),
        GIT_OPTIONAL_LOCKS="0",
        GIT_EDITOR="true",
        # A hard link cannot cross from a cache to the project, and uv would warn of it.
        UV_LINK_MODE="copy",
    )
    if not rules.writable:
        # These tools keep their cache in the project.
        cache = os.path.join(rules.temp, ".cache")
        variables.update(RUFF_CACHE_DIR=f"{cache}/ruff", MYPY_CACHE_DIR=f"{cache}/mypy")
        own = variables.get("PYTEST_ADDOPTS", "")
        variables["PYTEST_ADDOPTS"] = f"{own} -o 'cache_dir={cache}/pytest'".strip()
    return variables
