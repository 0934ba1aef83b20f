"""The port that finds which files changed in a work tree during a run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

DiffSink = Callable[[str], Awaitable[None]]
"""Gets the patch in order, in pieces of about 256 KiB that end at a line end."""


@dataclass(frozen=True, slots=True)
class Changes:
    files: tuple[str, ...]
    """Sorted paths, relative to the run's directory."""
    insertions: int
    deletions: int
    left_out: tuple[str, ...] = ()
    """The files whose content the diff lacks."""


class ChangesUnknown(Exception):
    """The work tree could not be compared. The message becomes a warning."""


class Baseline(Protocol):
    @property
    def root(self) -> str:
        """The top of the work tree."""
        ...

    async def changed_files(self) -> Sequence[str]:
        """Sorted paths, relative to the run's directory. May raise `ChangesUnknown`."""
        ...


class ChangeTracker(Protocol):
    async def baseline(self, cwd: str) -> Baseline | None:
        """Record the present state. None outside a work tree. May raise `ChangesUnknown`."""
        ...
