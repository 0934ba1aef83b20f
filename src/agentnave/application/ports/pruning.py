"""Deleting old runs from the journal."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable


@runtime_checkable
class RunPruner(Protocol):
    async def prune(self, ended_before: float, *, dry_run: bool) -> Sequence[str]:
        """The ids of the runs that were deleted, or would be, oldest first. A live run never is."""
        ...
