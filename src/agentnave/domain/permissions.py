"""The one decision on whether a tool call may run.

Drivers, hooks and plugins only describe a call and carry out the answer. Where a CLI must be told
in advance which tools to offer, that list comes from `can_run`.
"""

import posixpath
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Self

from agentnave.domain.access import LEVELS, Access
from agentnave.domain.command_prefixes import cover
from agentnave.domain.protected_paths import find_protected, is_protected
from agentnave.domain.request import Request
from agentnave.domain.sandbox import is_within
from agentnave.domain.tool_call import ToolCall, ToolKind, ToolPath


class Decision(StrEnum):
    ALLOW = "allow"
    SANDBOX = "sandbox"
    """It may run, but only inside AgentNave's sandbox."""
    ASK = "ask"
    DENY = "deny"


@dataclass(frozen=True, slots=True)
class Grant:
    """What a run has been given. It is all that `decide` knows of the run."""

    access: Access
    cwd: str
    """With every link resolved, as the other paths here are."""
    extra_dirs: tuple[str, ...] = ()
    off_limits: tuple[str, ...] = ()
    has_sandbox: bool = False
    sandboxed_commands: tuple[str, ...] = ()
    """Prefixes that run in the sandbox under `ask`."""
    approved_commands: tuple[str, ...] = ()

    @classmethod
    def of(cls, request: Request) -> Self:
        options, confinement = request.options, request.confinement
        return cls(
            request.access,
            request.cwd,
            options.extra_dirs,
            confinement.off_limits,
            confinement.has_sandbox,
            options.allow_commands,
            confinement.approved_commands,
        )

    @property
    def writable(self) -> tuple[str, ...]:
        """The folders in which the level lets a call write unasked."""
        can_write = ToolKind.EDIT in _LEVELS[self.access][0]
        return (self.cwd, *self.extra_dirs) if can_write else ()

    @property
    def uses_sandbox(self) -> bool:
        """Whether `decide` can answer SANDBOX."""
        if self.access is Access.ASK:
            return self.has_sandbox and bool(self.sandboxed_commands)
        return self.has_sandbox and self.access in (Access.READ_ONLY, Access.EDIT)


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
    if call.kind is ToolKind.COMMAND:
        return _decide_command(call, grant) or otherwise
    if call.cli_objects or call.kind not in covered_kinds:
        return otherwise
    if call.kind is ToolKind.EDIT and not (
        call.paths and all(_is_editable(path, grant) for path in call.paths)
    ):
        return otherwise
    return Decision.ALLOW


def _decide_command(call: ToolCall, grant: Grant) -> Decision | None:
    is_asking = grant.access is Access.ASK
    if is_asking and cover(grant.approved_commands, call.parts):
        return Decision.ALLOW
    if call.cli_objects or not grant.uses_sandbox:
        return None
    if is_asking and not cover((*grant.sandboxed_commands, *grant.approved_commands), call.parts):
        return None
    return Decision.SANDBOX


def depends_on_parts(call: ToolCall, grant: Grant) -> bool:
    """Whether the call's command must be parsed before it is decided."""
    return grant.access is Access.ASK and call.kind is ToolKind.COMMAND and bool(call.command)


def depends_on_paths(call: ToolCall, grant: Grant) -> bool:
    """Whether the call's paths must be resolved before it is decided."""
    return call.kind is ToolKind.EDIT and ToolKind.EDIT in _LEVELS[grant.access][0]


def can_run(kind: ToolKind, grant: Grant) -> bool:
    """Whether `decide` lets any call of this kind run, at once or on approval."""
    covered_kinds, otherwise = _LEVELS[grant.access]
    is_sandboxed = kind is ToolKind.COMMAND and grant.uses_sandbox
    return is_sandboxed or kind in covered_kinds or otherwise is not Decision.DENY


def least_access(call: ToolCall, grant: Grant) -> Access | None:
    """The lowest level above the grant's that would not deny the call.

    It only serves a hint, so paths count as they are spelt.
    """
    call = call.resolved_by(posixpath.normpath, grant.cwd)
    wider = (one for one in LEVELS if grant.access is Access.INHERIT or one.exceeds(grant.access))
    fitting = (one for one in wider if decide(call, replace(grant, access=one)) != Decision.DENY)
    return next(fitting, None)


def _is_editable(path: ToolPath, grant: Grant) -> bool:
    """Whether the path leads into a writable folder, and is protected in neither of its forms."""
    absolute, resolved = path.absolute(grant.cwd), path.resolved
    if absolute is None or resolved is None:
        return False
    forms = (posixpath.normpath(absolute), resolved)
    if any(is_within(form, private) for form in forms for private in grant.off_limits):
        return False
    parents = PurePosixPath(resolved).parents
    # The innermost counts, as `cwd` may be a work tree such as .claude/worktrees/a.
    root = max((each for each in grant.writable if PurePosixPath(each) in parents), default=None)
    return root is not None and not is_protected_in(absolute, resolved, root)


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
