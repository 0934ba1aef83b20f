"""The config that brings Codex's own sandbox as near to AgentNave's as it can come.

If that sandbox denies any read, no command leaves it: neither one that an execpolicy rule allows,
nor an approved one.
"""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from posixpath import relpath

from agentnave.adapters.providers.codex.protection import protection_rules
from agentnave.adapters.providers.codex.temp_folder import TempFolder
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    json_text,
    list_at,
    text_at,
    value_at,
)
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant
from agentnave.domain.request import Request
from agentnave.domain.sandbox import is_within

MATCHES_NOTHING = "/.agentnave-none/*.none"
"""To deny this keeps the commands that a rule allows in the sandbox."""

_GLOB_SIGN = re.compile(r"[][*?]")


def paths_to_hide(request: Request) -> list[str]:
    """None under `ask`, where an approved command must be able to leave the sandbox."""
    hidden = () if request.access is Access.ASK else request.confinement.hidden
    return [path for path in hidden if not any(path.startswith(f"{one}/") for one in hidden)]


def path_rules(request: Request, temp: TempFolder | None, denied: Sequence[str]) -> dict[str, str]:
    """Codex's word for what a command may do with each path. It may read all the others."""
    rules = dict.fromkeys(Grant.of(request).writable, "write")
    for path, rule in protection_rules(request).items():
        # Codex would take the path for a pattern, and refuse to start.
        is_pattern = _GLOB_SIGN.search(path.removeprefix(request.cwd))
        if not is_pattern and not any(is_within(path, hidden) for hidden in denied):
            rules[path] = rule
    if temp:
        rules[temp.path] = "write"
    return rules | dict.fromkeys(denied, "deny")


def relative_to_workspace(rules: Mapping[str, str], cwd: str) -> JsonObject:
    """The same rules, in the only notation that lets `cwd` have a bracket in its name."""
    inside = {path for path in rules if f"{path}/".startswith(f"{cwd.rstrip('/')}/")}
    inside = {path for path in inside if rules[path] != "deny"}
    outer: JsonObject = {path: rule for path, rule in rules.items() if path not in inside}
    inner = {relpath(path, cwd): rule for path, rule in rules.items() if path in inside}
    return outer | {":workspace_roots": inner} if inner else outer


def profile_config(
    rules: Mapping[str, object], request: Request, temp: TempFolder | None
) -> JsonObject:
    # Codex merges profiles of the same name, so no user's or project's config may know this one.
    name = f"agentnave-{sha256(temp.path.encode()).hexdigest()[:12]}" if temp else "agentnave"
    profile = {
        "filesystem": {":root": "read", **rules},
        "network": {"enabled": request.options.network},
    }
    return {"default_permissions": name, "permissions": {name: profile}}


def objection_to(opened: JsonObject, request: Request, rules: Mapping[str, str]) -> str | None:
    """Why the thread that Codex opened must not be used. `rules` are those that it was given."""
    if request.session_id and (cwd := text_at(opened, "cwd")) != request.cwd:
        return f"Codex would work in {cwd!r}, not in cwd."
    if request.access not in CONFINED:
        return None
    if not _holds(opened, request, [path for path, rule in rules.items() if rule == "write"]):
        sandbox = json_text(value_at(opened, "sandbox"))
        return f"Codex's sandbox allows more than access {request.access}: {sandbox}"
    if text_at(opened, "approvalsReviewer") != "user":
        return f"Codex would approve its own requests, which access {request.access} forbids."
    return None


def _holds(opened: JsonObject, request: Request, writable: Sequence[str]) -> bool:
    sandbox = value_at(opened, "sandbox")
    if value_at(sandbox, "networkAccess") and not request.options.network:
        return False
    if text_at(sandbox, "type") != "workspaceWrite":
        return text_at(sandbox, "type") == "readOnly"
    # Codex reports any writable folder under this type, and does not say whether `cwd` is one.
    is_ours = text_at(opened, "activePermissionProfile", "id").startswith("agentnave-")
    return (
        (request.access is not Access.READ_ONLY or is_ours)
        and all(root in writable for root in list_at(sandbox, "writableRoots"))
        and value_at(sandbox, "excludeSlashTmp") is True
        and value_at(sandbox, "excludeTmpdirEnvVar") is True
    )
