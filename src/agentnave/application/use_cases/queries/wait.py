"""Waiting for runs. A wait that expires, or is cancelled, leaves them going."""

from collections.abc import Awaitable, Callable, Container, Mapping, Sequence

import anyio

from agentnave.application.ports.clock import Clock, move_on_after, pause
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.other_runs import OtherRuns
from agentnave.application.running.run import Run, wait_until
from agentnave.domain.record import RunRecord
from agentnave.domain.result import Report, Snapshot

OnProgress = Callable[[Sequence[Report]], Awaitable[None]]

HEARTBEAT_SECONDS = 10
PROGRESS_GAP_SECONDS = 1


class _StoredRun:
    """A run that is known from the store: it has finished, or is live in another server."""

    def __init__(self, record: RunRecord) -> None:
        self.record = record
        self.snapshot: Snapshot | None = None
        self.watchers: set[Callable[[], None]] = set()

    def take(self, snapshot: Snapshot | None) -> None:
        self.snapshot = snapshot
        for watcher in tuple(self.watchers):
            watcher()


_Entry = Run | _StoredRun


class Waiter:
    def __init__(self, finder: RunFinder, others: OtherRuns, clock: Clock) -> None:
        self._finder = finder
        self._others = others
        self._clock = clock

    async def wait(
        self,
        invocation_ids: Sequence[str],
        seconds: float,
        *,
        for_all: bool = True,
        on_progress: OnProgress | None = None,
        ignoring: Container[str] = (),
    ) -> list[Report]:
        """Also returns as soon as a run needs an answer, unless `ignoring` has that request id."""
        found = [await self._finder.find(name) for name in dict.fromkeys(invocation_ids)]
        entries = [entry if isinstance(entry, Run) else _StoredRun(entry) for entry in found]

        def is_over() -> bool:
            asking = (_is_asking(entry, ignoring) for entry in entries)
            return (all if for_all else any)(map(_is_finished, entries)) or any(asking)

        due = self._clock.now() + seconds
        while True:
            was_ended = False
            if entries and seconds > 0 and not is_over():
                with move_on_after(self._clock, due - self._clock.now()):
                    await self._until(entries, is_over, on_progress)
                    was_ended = True
            await self._refresh(_live_elsewhere(entries))
            # Somebody else may have answered the request that ended the wait.
            if is_over() or not was_ended:
                break
        return list(map(self._report, entries))

    async def _until(
        self, entries: Sequence[_Entry], is_over: Callable[[], bool], on_progress: OnProgress | None
    ) -> None:
        elsewhere = _live_elsewhere(entries)
        if not (elsewhere or on_progress):
            return await wait_until(entries, is_over)
        async with anyio.create_task_group() as group:
            if elsewhere:
                group.start_soon(self._follow, {entry.record.id: entry for entry in elsewhere})
            if on_progress:
                group.start_soon(self._report_progress, entries, on_progress)
            await wait_until(entries, is_over)
            group.cancel_scope.cancel()
        return None

    async def _follow(self, entries: Mapping[str, _StoredRun]) -> None:
        def on_finished(record: RunRecord) -> None:
            entries[record.id].record = record
            entries[record.id].take(None)

        await self._others.follow(
            {run_id: entry.record for run_id, entry in entries.items()},
            lambda run_id, snapshot: entries[run_id].take(snapshot),
            on_finished,
        )

    async def _refresh(self, elsewhere: Sequence[_StoredRun]) -> None:
        """A snapshot that came during the wait has the times of that moment."""
        if not elsewhere:
            return
        snapshots = await self._others.snapshots([entry.record.id for entry in elsewhere])
        for entry in elsewhere:
            if snapshot := snapshots.get(entry.record.id):
                entry.snapshot = snapshot
            elif isinstance(record := await self._finder.find(entry.record.id), RunRecord):
                entry.record = record

    async def _report_progress(self, entries: Sequence[_Entry], on_progress: OnProgress) -> None:
        def actions() -> list[str | None]:
            return list(map(_last_action, entries))

        reported: list[str | None] = [None] * len(entries)
        while True:
            with move_on_after(self._clock, HEARTBEAT_SECONDS - PROGRESS_GAP_SECONDS):
                await wait_until(entries, lambda before=reported: actions() != before)
            reported = actions()
            await on_progress(list(map(self._report, entries)))
            await pause(self._clock, PROGRESS_GAP_SECONDS)

    def _report(self, entry: _Entry) -> Report:
        if isinstance(entry, Run):
            return entry.report()
        return self._finder.report(entry.record, entry.snapshot)


def _live_elsewhere(entries: Sequence[_Entry]) -> list[_StoredRun]:
    return [entry for entry in entries if isinstance(entry, _StoredRun) and not entry.record.result]


def _last_action(entry: _Entry) -> str | None:
    if isinstance(entry, Run):
        return entry.invocation.progress.last_action
    return entry.snapshot and entry.snapshot.last_action


def _is_finished(entry: _Entry) -> bool:
    return (entry.invocation if isinstance(entry, Run) else entry.record).result is not None


def _is_asking(entry: _Entry, ignoring: Container[str]) -> bool:
    if isinstance(entry, Run):
        needs_answer, approval = entry.invocation.needs_answer, entry.invocation.turn.next_approval
    else:
        approval = entry.snapshot and entry.snapshot.approval
        needs_answer = bool(entry.snapshot and entry.snapshot.needs_answer)
    return needs_answer and (approval is None or approval.request_id not in ignoring)
