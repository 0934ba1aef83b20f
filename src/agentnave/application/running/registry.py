"""Finding a run by its id: among this server's live runs first, then in the store."""

import logging

from agentnave.application.ports.clock import Clock
from agentnave.application.ports.store import RunStore, StoreError
from agentnave.application.ports.windows import Windows
from agentnave.application.running.background import Background
from agentnave.application.running.run import Run
from agentnave.domain import limits
from agentnave.domain.errors import RequestError, SessionBusy, UnknownInvocation
from agentnave.domain.lifecycle import Ending, Phase
from agentnave.domain.record import RunRecord
from agentnave.domain.result import Report, Snapshot

logger = logging.getLogger(__name__)


class RunRegistry:
    def __init__(self, store: RunStore, clock: Clock, background: Background) -> None:
        self._store = store
        self._clock = clock
        self.live: dict[str, Run] = {}
        self.unsaved: dict[str, RunRecord] = {}
        """Finished runs that the store could not take."""
        self.windows = Windows()
        background.on_shutdown(self._end_all)

    async def add(self, run: Run) -> None:
        """Raises `SessionBusy`. Must not be cancelled."""
        request = run.invocation.request
        await self.windows.admit(run.id, request)
        for other in self.live.values() if request.session_id else ():
            held = other.invocation
            if (held.request.provider, held.session_id) == (request.provider, request.session_id):
                raise SessionBusy(other.id)
        self.live[run.id] = run
        try:
            await self._store.add(run.record())
        except StoreError as error:
            logger.warning("Run %s is not in the journal: %s", run.id, error)
        except BaseException:
            del self.live[run.id]
            raise

    def remove(self, run: Run, *, is_saved: bool) -> None:
        del self.live[run.id]
        if not is_saved:
            self.unsaved[run.id] = run.record()
            if len(self.unsaved) > limits.KEPT_RESULTS:
                del self.unsaved[next(iter(self.unsaved))]

    async def find(self, invocation_id: str) -> Run | RunRecord:
        invocation_id = await self.windows.resolve(invocation_id)
        found = self.live.get(invocation_id) or self.unsaved.get(invocation_id)
        found = found or await self._store.get(invocation_id)
        if found is None:
            raise UnknownInvocation(invocation_id)
        return found

    async def find_own(self, invocation_id: str) -> Run | RunRecord:
        """For calls that act on a run: a record from here is a finished one."""
        found = await self.find(invocation_id)
        if isinstance(found, RunRecord) and found.result is None:
            raise RequestError(
                f"Invocation {invocation_id} is running under another AgentNave server, and only "
                "that one can act on it. wait_agent and read_agent work from here."
            )
        return found

    def report(self, found: Run | RunRecord) -> Report:
        if isinstance(found, Run):
            return found.report()
        if found.result:
            return Report(found.id, result=found.result, label=found.request.options.label)
        now = self._clock.wall()
        snapshot = Snapshot(
            phase=Phase.RUNNING,
            elapsed_ms=max(0, round((now - found.started_at) * 1000)),
            last_event_age_ms=max(0, round((now - found.updated_at) * 1000)),
            session_id=found.session_id,
        )
        return Report(found.id, snapshot=snapshot, label=found.request.options.label)

    def _end_all(self) -> None:
        for run in tuple(self.live.values()):
            run.end(Ending.SHUTDOWN)
