"""Tells whether AgentNave's own files were replaced or removed since this server started.

An upgrade does that. The server keeps the code that it has loaded, but whatever it loads or starts
later comes from the new files, and may fail in any way. Only a restart helps.

Ask after something has failed, in order to choose the advice. A changed file is no reason to refuse
work that still succeeds.
"""

import contextlib
import os
import sys

RESTART_ADVICE = (
    "AgentNave's files were replaced or removed after this server started. "
    "Ask the user to restart the server."
)

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


def _version_of(path: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None


def _package_files(folder: str) -> list[str]:
    files: list[str] = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name != "__pycache__":
                files += _package_files(entry.path) if entry.is_dir() else [entry.path]
    return files


# Taken on import, so this module must be imported at start-up. The launcher does that.
_AT_START = {path: _version_of(path) for path in (sys.executable, *_package_files(_PACKAGE))}


def was_replaced() -> bool:
    """Whether the interpreter or a file of the package differs. It costs one `stat` for each."""
    return any(_version_of(path) != version for path, version in _AT_START.items())


def restart_advice() -> str | None:
    """`RESTART_ADVICE` if the files were replaced, and otherwise None."""
    return RESTART_ADVICE if was_replaced() else None
