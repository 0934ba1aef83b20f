"""A tool call in the terms that the permission decision needs, whichever CLI made it."""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from agentnave.domain.command_prefixes import Words

# Some CLIs expand a path with such a start, after they have asked about it.
_EXPANDED_STARTS = ("~", "@", "$", "file:")


class ToolKind(Enum):
    READ = auto()
    """It reads or searches files."""
    BOOKKEEPING = auto()
    """It changes only the CLI's own state, such as its to-do list."""
    EDIT = auto()
    """It writes the files in the call's `paths`, and nothing else."""
    COMMAND = auto()
    """It runs a shell command."""
    OTHER = auto()
    """Anything else, including every tool that the driver does not know."""


@dataclass(frozen=True, slots=True)
class ToolPath:
    spelt: str
    """As the CLI gave it. A relative path starts at `cwd`."""
    resolved: str | None = None
    """Where it leads once every link is followed. None while that is unknown."""

    def absolute(self, cwd: str) -> str | None:
        """The path to resolve. None if the CLI might take this spelling for another path."""
        spelt = self.spelt
        if not spelt or spelt != spelt.strip() or spelt.startswith(_EXPANDED_STARTS):
            return None
        return None if "\\" in spelt else posixpath.join(cwd, spelt)


@dataclass(frozen=True, slots=True)
class ToolCall:
    tool: str
    kind: ToolKind
    detail: str = ""
    """What an approver must see: the whole command, the paths, or else the whole input."""
    paths: tuple[ToolPath, ...] = ()
    cli_objects: bool = False
    """The CLI asks for a reason of its own, such as a rule of the user's or its sandbox, and not
    just because AgentNave has told it to ask."""
    command: str = ""
    """The exact text that a shell would run. Empty if that is unknown, or if to allow the call
    would grant more than that."""
    parts: tuple[Words, ...] = ()
    """The simple commands in `command`, once a shell parser has understood all of it."""
    preview: str = ""
    """What an edit would write."""

    def resolved_by(self, real_path: Callable[[str], str | None], cwd: str) -> Self:
        """The same call, with each path resolved by `real_path`."""

        def resolve(path: ToolPath) -> ToolPath:
            absolute = path.absolute(cwd)
            return ToolPath(path.spelt, absolute and real_path(absolute))

        return replace(self, paths=tuple(map(resolve, self.paths)))

    def detail_with_links(self, cwd: str) -> str:
        """The detail, followed by the real target of each path that goes through a link."""
        targets = (
            path.resolved
            for path in self.paths
            if path.resolved != posixpath.normpath(posixpath.join(cwd, path.spelt))
        )
        return self.detail + "".join(f" (a link to {target})" for target in targets if target)


def spelt_paths(spellings: Iterable[str]) -> tuple[ToolPath, ...]:
    """Paths that are not resolved yet, without repeats."""
    return tuple(map(ToolPath, dict.fromkeys(spellings)))
