"""The one decision on whether a tool call may run.

Drivers, hooks and plugins only describe a call and carry out the answer. Where a CLI must be told
in advance which tools to offer, that list comes from `can_run`.
"""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Self

from agentnave.domain.access import Access
from agentnave.domain.protected_paths import find_protected, is_protected
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolCall, ToolKind, ToolPath


class Decision(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


@dataclass(frozen=True, slots=True)
class Grant:
    """What a run has been given. It is all that `decide` knows of the run."""

    access: Access
    cwd: str
    """With every link resolved."""

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(request.access, request.cwd)


_HARMLESS = frozenset({ToolKind.READ, ToolKind.BOOKKEEPING})

# For each level: the kinds of call that it covers, and the answer to every other call.
_LEVELS: dict[Access, tuple[frozenset[ToolKind], Decision]] = {
    Access.READ_ONLY: (_HARMLESS, Decision.DENY),
    Access.EDIT: (_HARMLESS | {ToolKind.EDIT}, Decision.DENY),
    Access.ASK: (_HARMLESS | {ToolKind.EDIT}, Decision.ASK),
    Access.FULL: (frozenset(), Decision.ALLOW),
    # The CLI runs what the user's configuration allows without asking us.
    Access.INHERIT: (frozenset(), Decision.DENY),
}


def decide(call: ToolCall, grant: Grant) -> Decision:
    """Whether the call runs, waits for an approval, or is refused.

    No level covers an edit that names no path, or that has a path which is not resolved.
    """
    covered_kinds, otherwise = _LEVELS[grant.access]
    if call.cli_objects or call.kind not in covered_kinds:
        return otherwise
    if call.kind is ToolKind.EDIT and not (
        call.paths and all(_is_editable(path, grant.cwd) for path in call.paths)
    ):
        return otherwise
    return Decision.ALLOW


def depends_on_paths(call: ToolCall, grant: Grant) -> bool:
    """Whether the call's paths must be resolved before it is decided."""
    return call.kind is ToolKind.EDIT and ToolKind.EDIT in _LEVELS[grant.access][0]


def can_run(kind: ToolKind, access: Access) -> bool:
    """Whether `decide` lets any call of this kind run at this level, at once or on approval."""
    covered_kinds, otherwise = _LEVELS[access]
    return kind in covered_kinds or otherwise is not Decision.DENY


def _is_editable(path: ToolPath, cwd: str) -> bool:
    """Whether the path leads into `cwd`, and is protected neither as spelt nor as resolved."""
    absolute = path.absolute(cwd)
    if absolute is None or path.resolved is None:
        return False
    is_inside = PurePosixPath(cwd) in PurePosixPath(path.resolved).parents
    return is_inside and not is_protected_in(absolute, path.resolved, cwd)


def is_protected_in(spelt: str, resolved: str, cwd: str) -> bool:
    """Whether either form of an absolute path has a protected name below `cwd`."""
    root = PurePosixPath(cwd)
    return any(is_protected(_names_below(PurePosixPath(form), root)) for form in (spelt, resolved))


def _names_below(spelt: PurePosixPath, root: PurePosixPath) -> tuple[str, ...]:
    """The names in a spelt path that may lie below `root`.

    A path that reaches `root` through a link does not show where `root` ends, so all its names
    count. The exception is a `root` such as /project/.claude/worktrees/a, whose own protected name
    must not count: there the names after `.claude/worktrees/a` do.
    """
    if spelt.is_relative_to(root):
        return spelt.relative_to(root).parts
    names = spelt.parts
    if (protected := find_protected(root.parts)) is not None:
        ending = root.parts[protected:]
        for start in range(len(names)):
            if names[start : start + len(ending)] == ending:
                return names[start + len(ending) :]
    return names
