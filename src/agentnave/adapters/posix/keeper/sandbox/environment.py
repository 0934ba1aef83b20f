"""The environment of a sandboxed command: no keys, and no cache that it could spoil."""

from __future__ import annotations

import os
import re

from .rules import expand

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from .rules import Rules

# To compare a changed file, as for `git status`, Git LFS first stores a copy of it. So a read-only
# repository gets a store in TMPDIR, and its own as an alternate to read from. One that a command
# has made keeps its store, or its files would be lost when the run ends.
_LFS_FILTER = (
    'folder=$(git rev-parse --git-common-dir); [ -w "$folder" ] && exec git-lfs filter-process; '
    'GIT_ALTERNATE_OBJECT_DIRECTORIES="$folder/objects" '
    'exec git -c lfs.storage="$TMPDIR/.lfs" lfs filter-process'
)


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
    moved = [name for name, pattern, *_ in rules.caches if name and pattern not in layered]
    own_options = variables.get("PYTEST_ADDOPTS", "")
    variables.update(tool_variables(rules.temp, moved, bool(rules.writable), own_options))
    variables["TMPDIR"] = rules.temp
    if _uses_git_lfs(rules.cwd):
        own_settings = variables.get("GIT_CONFIG_PARAMETERS", "")
        setting = f"'filter.lfs.process={_LFS_FILTER}'"
        variables["GIT_CONFIG_PARAMETERS"] = f"{own_settings} {setting}".lstrip()
    return variables


def _uses_git_lfs(cwd: str) -> bool:
    from ..snapshot.repository import git_folders_of, top_of

    top = top_of(os.fsencode(cwd))
    return top is not None and os.path.isdir(os.path.join(git_folders_of(top)[1], b"lfs"))


def tool_variables(
    temp: str, moved_caches: Iterable[str], can_write: bool, pytest_options: str
) -> dict[str, str]:
    """What keeps the usual tools from writing where they cannot, TMPDIR aside."""
    cache = f"{temp}/.cache"
    variables = {name: f"{cache}/{name}" for name in moved_caches}
    variables.update(
        TMP=temp,
        TEMP=temp,
        TMPPREFIX=f"{temp}/zsh",
        GIT_OPTIONAL_LOCKS="0",
        GIT_EDITOR="true",
        # A hard link cannot cross from a cache to the project, and uv would warn of it.
        UV_LINK_MODE="copy",
    )
    if not can_write:
        # These tools keep their cache in the project.
        variables.update(RUFF_CACHE_DIR=f"{cache}/ruff", MYPY_CACHE_DIR=f"{cache}/mypy")
        variables["PYTEST_ADDOPTS"] = f"{pytest_options} -o 'cache_dir={cache}/pytest'".strip()
    return variables
