"""What this server does for another one that asks about its live runs.

None or False means that the run is not live here. Nothing is ever passed on to a third server.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from agentnave.application.ports.clock import Clock, pause
from agentnave.application.ports.peers import Answer
from agentnave.application.running.registry import RunRegistry
from agentnave.application.running.run import Run, wait_until
from agentnave.application.use_cases.commands.approve import Approver
from agentnave.application.use_cases.commands.cancel import Canceller
from agentnave.application.use_cases.commands.steer import Steerer
from agentnave.application.use_cases.queries.read import Reader
from agentnave.domain.event_log import EventPage
from agentnave.domain.inbox import Delivery
from agentnave.domain.result import Result, Snapshot
from agentnave.domain.views import View

# A run can change thousands of times a second.
_GAP_SECONDS = 0.05


class OwnRuns:
    def __init__(
        self,
        registry: RunRegistry,
        reader: Reader,
        steerer: Steerer,
        approver: Approver,
        canceller: Canceller,
        clock: Clock,
    ) -> None:
        self._registry = registry
        self._live = registry.live
        self._reader = reader
        self._steerer = steerer
        self._approver = approver
        self._canceller = canceller
        self._clock = clock

    async def snapshots(self) -> dict[str, Snapshot]:
        return self._registry.snapshots()

    async def store_again(self) -> None:
        await self._registry.store_again()

    async def watch(
        self, run_id: str, tell: Callable[[str, Snapshot | None], Awaitable[None]]
    ) -> None:
        run = self._live.get(run_id)
        while run and (snapshot := run.report().snapshot):
            seen = _news_of(run)
            await tell(run_id, snapshot)
            await pause(self._clock, _GAP_SECONDS)
            await _until_news(run, seen)
        await tell(run_id, None)

    async def read(
        self, run_id: str, view: str, cursor: str | None, room: int
    ) -> tuple[str, str | None] | None:
        if run_id not in self._live:
            return None
        page = await self._reader.read(run_id, View(view), cursor, room)
        return page.text, page.next_cursor

    async def events_after(self, run_id: str, seen: int) -> EventPage | None:
        if (run := self._live.get(run_id)) is None:
            return None
        invocation = run.invocation
        await wait_until([run], lambda: invocation.result or invocation.log.count > seen)
        page = invocation.log.page()
        return replace(page, first=max(seen, page.first), entries=page.since(seen))

    async def send(
        self, run_id: str, message: str | None, interrupt: bool, model: str | None
    ) -> Delivery | None:
        run = self._live.get(run_id)
        return await self._steerer.deliver(run, message, interrupt, model) if run else None

    async def answer(self, run_id: str, answer: Answer) -> bool:
        if run_id not in self._live:
            return False
        await self._approver.give_for_another(run_id, answer)
        return True

    async def cancel(self, run_id: str) -> Result | None:
        return (await self._canceller.cancel(run_id)).result if run_id in self._live else None


def _news_of(run: Run) -> tuple[object, ...]:
    invocation, progress = run.invocation, run.invocation.progress
    asking = invocation.turn.next_approval, progress.dialog, invocation.ending
    return invocation.result is None, invocation.phase, progress.last_action, *asking


async def _until_news(run: Run, seen: tuple[object, ...]) -> None:
    await wait_until([run], lambda: _news_of(run) != seen)
