"""Deleting old runs from the journal on request."""

from collections.abc import Sequence

from agentnave.application.ports.clock import Clock
from agentnave.application.ports.pruning import RunPruner
from agentnave.domain.limits import DAY_SECONDS


class Pruner:
    def __init__(self, runs: RunPruner, clock: Clock) -> None:
        self._runs = runs
        self._clock = clock

    async def prune(self, older_than_days: float, *, dry_run: bool) -> Sequence[str]:
        moment = self._clock.wall() - older_than_days * DAY_SECONDS
        return await self._runs.prune(moment, dry_run=dry_run)
