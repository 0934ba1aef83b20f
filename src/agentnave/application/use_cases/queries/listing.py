"""Listing runs, for a manager that has lost its ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agentnave.application.ports.clock import Clock
from agentnave.application.ports.store import RunStore
from agentnave.application.ports.windows import Pane, Windows
from agentnave.application.running.other_runs import OtherRuns
from agentnave.application.running.registry import RunRegistry
from agentnave.domain.record import RunSummary
from agentnave.domain.result import Snapshot
from agentnave.domain.usage import UsageTotals


@dataclass(frozen=True, slots=True)
class Row:
    run: RunSummary
    age_seconds: int
    needs_answer: bool
    pane: Pane | None = None
    snapshot: Snapshot | None = None
    """For a live run, unless its server does not answer."""


@dataclass(frozen=True, slots=True)
class Listing:
    rows: Sequence[Row]
    totals: UsageTotals
    next_cursor: str | None


class Lister:
    def __init__(
        self,
        registry: RunRegistry,
        store: RunStore,
        others: OtherRuns,
        windows: Windows,
        clock: Clock,
    ) -> None:
        self._registry = registry
        self._store = store
        self._others = others
        self._windows = windows
        self._clock = clock

    async def list(self, *, finished: bool | None, limit: int, cursor: str | None) -> Listing:
        await self._windows.refresh()
        page = await self._store.page(finished=finished, limit=limit, cursor=cursor)
        others = [run.id for run in page.runs if not (run.status or run.id in self._registry.live)]
        elsewhere = await self._others.snapshots(others) if others else dict[str, Snapshot]()
        rows = [self._row(run, elsewhere) for run in page.runs]
        return Listing(rows, await self._store.usage(), page.next_cursor)

    async def live_snapshots(self) -> Mapping[str, Snapshot]:
        """Of every server's live runs, by id."""
        elsewhere = await self._others.snapshots()
        return {**elsewhere, **self._registry.snapshots()}

    def _row(self, run: RunSummary, elsewhere: Mapping[str, Snapshot]) -> Row:
        live = self._registry.live.get(run.id)
        snapshot = live.report().snapshot if live else elsewhere.get(run.id)
        return Row(
            run,
            age_seconds=max(0, round(self._clock.wall() - run.started_at)),
            needs_answer=bool(snapshot and snapshot.needs_answer),
            pane=self._windows.pane(run.id),
            snapshot=snapshot,
        )
