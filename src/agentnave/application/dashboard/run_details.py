"""What the page of one run shows."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio

from agentnave.application.ports.clock import Clock, move_on_after
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.other_runs import OtherRuns
from agentnave.application.running.run import Run
from agentnave.application.use_cases.queries.read import Reader
from agentnave.domain.errors import RequestError
from agentnave.domain.evidence import CommandRun
from agentnave.domain.record import RunRecord
from agentnave.domain.result import Report, Snapshot
from agentnave.domain.views import View

_COMMANDS_ROOM = 60_000
_OWNER_SECONDS = 2


@dataclass(frozen=True, slots=True)
class RunNow:
    record: RunRecord
    report: Report
    is_current: bool = True
    """False for a live run whose server does not answer. The rest is then from the journal."""


@dataclass(frozen=True, slots=True)
class CommandPage:
    commands: Sequence[CommandRun]
    next_cursor: str | None


class RunDetails:
    def __init__(self, finder: RunFinder, others: OtherRuns, reader: Reader, clock: Clock) -> None:
        self._finder = finder
        self._others = others
        self._reader = reader
        self._clock = clock

    async def now(self, run_id: str) -> RunNow:
        found = await self._finder.find(run_id)
        if isinstance(found, Run):
            return RunNow(found.record(), found.report())
        if found.result is None:
            # The journal is up to a second behind, and has no approvals.
            with move_on_after(self._clock, _OWNER_SECONDS), suppress(RequestError):
                events = await self._others.to_read().events_after(found.id, -1)
                if events and (snapshot := await self._snapshot(found.id)):
                    report = self._finder.report(found, snapshot)
                    return RunNow(replace(found, events=events), report)
            found = await self._finder.find(run_id)
        record = found.record() if isinstance(found, Run) else found
        return RunNow(record, self._finder.report(found), is_current=record.result is not None)

    async def commands(self, run_id: str, cursor: str | None) -> CommandPage:
        """Whole commands. Unlike the reader's, the cursor is None if no more have run so far."""
        page = await self._reader.read(run_id, View.COMMANDS, cursor, _COMMANDS_ROOM)
        text = page.text
        while page.text and page.next_cursor and not text.endswith("\n"):
            page = await self._reader.read(run_id, View.COMMANDS, page.next_cursor, _COMMANDS_ROOM)
            text += page.text
        more = page.next_cursor
        if more and not (await self._reader.read(run_id, View.COMMANDS, more, 100)).text:
            more = None
        return CommandPage([CommandRun(**json.loads(line)) for line in text.split("\n")[:-1]], more)

    async def _snapshot(self, run_id: str) -> Snapshot | None:
        """Asks the run's own server alone, so that a stopped one elsewhere delays nothing."""
        seen: list[Snapshot] = []
        with anyio.CancelScope() as watching:

            def take(snapshot: Snapshot) -> None:
                seen.append(snapshot)
                watching.cancel()

            await self._others.to_read().watch(run_id, take)
        return seen[0] if seen else None
