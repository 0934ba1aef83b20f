"""Every server's runs in one list, with those that need an answer first."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from agentnave.application.ports.clock import Clock, move_on_after
from agentnave.application.ports.history import (
    DayUsage,
    FinishedRuns,
    ListedRun,
    RunFilter,
    RunHistory,
)
from agentnave.domain import limits
from agentnave.domain.errors import RequestError
from agentnave.domain.result import Snapshot, Status

NEEDS_ANSWER = "needs_answer"
RUNNING = "running"
STATES = (NEEDS_ANSWER, RUNNING, *Status)
PAGE_RUNS = 50
USAGE_DAYS = 14
_COUNT_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class LiveRun:
    listed: ListedRun
    snapshot: Snapshot | None
    """None if its server does not answer."""

    @property
    def needs_answer(self) -> bool:
        return bool(self.snapshot and self.snapshot.needs_answer)


@dataclass(frozen=True, slots=True)
class RunListing:
    asking: Sequence[LiveRun]
    running: Sequence[LiveRun]
    finished: FinishedRuns
    finished_count: int
    asking_count: int
    providers: Sequence[str]
    folders: Sequence[str]
    """These three are those of all runs, whatever the filter."""


class RunBoard:
    def __init__(
        self,
        history: RunHistory,
        live_snapshots: Callable[[], Awaitable[Mapping[str, Snapshot]]],
        clock: Clock,
    ) -> None:
        self._history = history
        self._live_snapshots = live_snapshots
        self._clock = clock
        self._asking_count = 0

    async def list(self, wanted: RunFilter, state: str, cursor: str | None) -> RunListing:
        """`state` is one of `STATES`, or empty. Live runs are on the first page alone."""
        if state and state not in STATES:
            raise RequestError(f"The state must be one of {', '.join(STATES)}.")
        live: list[LiveRun] = []
        snapshots = await self._snapshots()
        if state in ("", NEEDS_ANSWER, RUNNING) and cursor is None:
            live = [LiveRun(r, snapshots.get(r.run.id)) for r in await self._history.live(wanted)]
        finished, count = FinishedRuns(), 0
        if state not in (NEEDS_ANSWER, RUNNING):
            status = Status(state) if state else None
            finished = await self._history.finished(wanted, status, PAGE_RUNS, cursor)
            count = await self._history.count_finished(wanted, status)
        # A run may have ended between the two queries.
        ended = {listed.run.id for listed in finished.runs}
        live = [run for run in live if run.listed.run.id not in ended]
        places = await self._history.places()
        return RunListing(
            asking=[run for run in reversed(live) if run.needs_answer],
            running=[run for run in live if not run.needs_answer and state != NEEDS_ANSWER],
            finished=finished,
            finished_count=count,
            asking_count=self._asking_count,
            providers=sorted({provider for provider, _ in places}),
            folders=list(dict.fromkeys(folder for _, folder in places)),
        )

    async def count_asking(self) -> int:
        """The last known number, if a server is slow to answer."""
        with move_on_after(self._clock, _COUNT_SECONDS):
            await self._snapshots()
        return self._asking_count

    async def usage(self, utc_offset: int) -> tuple[range, Sequence[DayUsage]]:
        """The last days, and what was used on them."""
        today = int((self._clock.wall() + utc_offset) // limits.DAY_SECONDS)
        days = range(today - USAGE_DAYS + 1, today + 1)
        usage = await self._history.usage_by_day(days[0], utc_offset)
        return days, [one for one in usage if one.day in days]

    async def _snapshots(self) -> Mapping[str, Snapshot]:
        snapshots = await self._live_snapshots()
        self._asking_count = sum(one.needs_answer for one in snapshots.values())
        return snapshots
