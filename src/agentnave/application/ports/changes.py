"""The port that finds which files changed in a work tree during a run."""

from collections.abc import Sequence
from typing import Protocol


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
