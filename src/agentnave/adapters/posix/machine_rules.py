"""The operator's rules for this machine, in the plain values that a keeper takes."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from agentnave.adapters.posix.keeper.executables import SYSTEM_FOLDERS


def machine_rules(
    environ: Mapping[str, str],
    binaries: Mapping[str, str],
    allowed_roots: Sequence[str],
    withheld: Collection[str],
    system_folders: Sequence[str] = SYSTEM_FOLDERS,
    worktrees: str | None = None,
) -> dict[str, Any]:
    """The arguments of a keeper's `ThisMachine`, for the local machine."""
    return {
        "environ": dict(environ),
        "binaries": {
            provider: _absolute(path) if os.sep in path else path
            for provider, path in binaries.items()
        },
        "allowed_roots": [_absolute(root) for root in allowed_roots],
        "withheld": list(withheld),
        "system_folders": list(system_folders),
        "worktrees": worktrees,
    }


def _absolute(path: str) -> str:
    """Resolve a relative setting against the server's directory, never against a run's."""
    return path if path.startswith("~") else os.path.abspath(path)
