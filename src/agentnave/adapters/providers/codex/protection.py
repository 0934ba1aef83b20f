"""Applies the list of protected paths to Codex, which decides edits inside its own sandbox.

The sandbox can make a path read-only, but takes no pattern for that. And for a path that does not
exist, it puts an empty file in the user's folder while a command runs. So it is given only the
protected paths that exist in `cwd` itself, and a patch of any other is reported afterwards.
"""

from collections.abc import Iterable
from posixpath import normpath

from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.domain.events import Warned
from agentnave.domain.permissions import is_protected_in
from agentnave.domain.protected_paths import PROTECTED_PATHS
from agentnave.domain.request import Request

# Codex keeps these read-only by itself, whether or not they exist.
_CODEX_PROTECTS = (".git", ".codex", ".agents")

PATHS_TO_PROTECT = tuple(path for path in PROTECTED_PATHS if path not in _CODEX_PROTECTS)
"""Relative to `cwd`. One that is a link, or lies behind one, must be left out: Codex refuses to
run any command if it is asked to protect such a path."""


def patch_warnings(paths: Iterable[str], request: Request) -> list[Warned]:
    """A warning if a patch has changed a protected path."""
    if request.access not in CONFINED:
        return []
    changed = [path for path in paths if is_protected_in(path, normpath(path), request.cwd)]
    if not changed:
        return []
    return [
        Warned(
            f"Codex changed a protected path, which can make a tool run commands: "
            f"{', '.join(changed)}. Review it before any coding CLI runs in this folder."
        )
    ]
