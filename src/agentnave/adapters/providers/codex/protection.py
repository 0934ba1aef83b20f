"""Applies the list of protected paths to Codex, which decides edits inside its own sandbox.

The sandbox can make a path read-only, but takes no pattern for that. And for a path that does not
exist, it puts an empty file in the user's folder while a command runs. So it is given only the
protected paths that exist when the run starts, and a patch of any other is reported afterwards.
"""

from collections.abc import Iterable
from posixpath import basename, dirname, normpath

from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.domain.events import Warned
from agentnave.domain.permissions import Grant, is_protected_in
from agentnave.domain.protected_paths import is_protected
from agentnave.domain.request import Request
from agentnave.domain.sandbox import is_within

# Codex keeps these read-only by itself, whether or not they exist.
_CODEX_PROTECTS = (".git", ".codex", ".agents")

_MOST_PATHS = 200  # each is a mount, which every command pays for


def protection_rules(request: Request) -> dict[str, str]:
    roots = Grant.of(request).writable
    own = {f"{root}/{name}" for root in roots for name in _CODEX_PROTECTS}
    paths = (path for path in request.confinement.protected if path not in own)
    rules: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: path.count("/"))[:_MOST_PATHS]:
        folder, name = dirname(path), basename(path)
        if is_protected((basename(folder), name)) and not is_protected((name,)):
            # A folder with a rule cannot be renamed, which would free the name `.github/hooks`.
            rules.setdefault(folder, "write")
        rules[path] = "read"
    return rules


def mount_points(request: Request) -> dict[str, tuple[str, ...]]:
    """What its sandbox makes in each writable folder, and leaves there if a command is killed."""
    folders = Grant.of(request).writable if request.access in CONFINED else ()
    return dict.fromkeys(folders, (*_CODEX_PROTECTS, ".aws"))


def patch_warnings(paths: Iterable[str], request: Request) -> list[Warned]:
    """A warning if a patch has changed a protected path."""
    if request.access not in CONFINED:
        return []
    changed = [path for path in paths if _is_protected(path, request)]
    if not changed:
        return []
    return [
        Warned(
            f"Codex changed a protected path, which can make a tool run commands: "
            f"{', '.join(changed)}. Review it before any coding CLI runs in this folder."
        )
    ]


def _is_protected(path: str, request: Request) -> bool:
    real = normpath(path)
    roots = (root for root in (request.cwd, *request.options.extra_dirs) if is_within(real, root))
    return is_protected_in(path, real, max(roots, default=request.cwd)) or any(
        is_within(real, private) for private in request.confinement.off_limits
    )
