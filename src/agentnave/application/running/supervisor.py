"""The one task of each invocation. Whatever happens, it leaves no process, and one result."""

import logging
from dataclasses import replace

from agentnave.application.ports.clock import Clock
from agentnave.application.ports.link import Connector
from agentnave.application.ports.store import RunStore, StoreError
from agentnave.application.running.background import Background, shielded
from agentnave.application.running.checkpoints import Checkpoints
from agentnave.application.running.inquest import Inquest
from agentnave.application.running.limit_book import LimitBook
from agentnave.application.running.roster import Roster
from agentnave.application.running.run import Run
from agentnave.application.running.turns import Turns
from agentnave.domain.failure import Failure, LaunchError, Reason
from agentnave.domain.lifecycle import Ending, Trigger
from agentnave.domain.lines import LineTooLong
from agentnave.domain.result import Result
from agentnave.domain.verdict import Aftermath, decide

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        roster: Roster,
        store: RunStore,
        inquest: Inquest,
        limit_book: LimitBook,
        clock: Clock,
        background: Background,
        checkpoint_seconds: float | None,
    ) -> None:
        self._roster = roster
        self._store = store
        self._inquest = inquest
        self._limit_book = limit_book
        self._clock = clock
        self._background = background
        self._checkpoint_seconds = checkpoint_seconds

    async def adopt(self, run: Run, connector: Connector) -> None:
        """Take charge of a new run. If this raises, the run never existed."""
        try:
            await shielded(self._roster.enrol(run))
            self._background.spawn(lambda: self._supervise(run, connector))
        except BaseException:
            self._roster.live.pop(run.id, None)
            run.machine.slots.give_back(run.ticket)
            raise

    async def _supervise(self, run: Run, connector: Connector) -> None:
        turns = Turns(run, connector, lambda: self._inquest.open(run))
        with Checkpoints(run, self._store, self._clock, self._checkpoint_seconds):
            await self._drive(run, turns)
            result = await self._conclude(run, turns)
        run.machine.slots.give_back(run.ticket)
        if not (run.outlives_server and run.invocation.ending is Ending.SHUTDOWN):
            await self._publish(run, result)

    async def _drive(self, run: Run, turns: Turns) -> None:
        try:
            with run.alive:
                if not run.ticket.is_set():
                    await run.ticket.wait()
                if not run.invocation.advance(Trigger.ADMIT):
                    return
                seconds = run.invocation.request.timeout_seconds
                timer = self._clock.call_later(seconds, lambda: run.end(Ending.TIMED_OUT))
                try:
                    await turns.take_all()
                finally:
                    timer.cancel()
        except LaunchError as error:
            run.end(Ending.LAUNCH_FAILED, error.failure)
        except LineTooLong:
            run.end(Ending.OVERFLOWED)
        except Exception as error:
            run.end(Ending.BROKE, Failure(Reason.UNKNOWN, _report_defect(run, error)))

    async def _conclude(self, run: Run, turns: Turns) -> Result:
        invocation = run.invocation
        try:
            aftermath = await self._inquest.close(run, await turns.finish())
        except Exception as error:
            invocation.notices.append(message := _report_defect(run, error))
            unchecked = None if invocation.request.output_schema is None else message
            aftermath = Aftermath(run.seconds, self._clock.wall(), schema_mismatch=unchecked)
        invocation.close()
        return decide(invocation, aftermath)

    async def _publish(self, run: Run, result: Result) -> None:
        """Store the result before anybody can see it, so that a result once given is never lost."""
        invocation, is_saved = run.invocation, True
        invocation.log.add(run.seconds, "finished", result.status)
        try:
            await self._store.finish(run.record(result))
        except StoreError as error:
            warning = f"This result is not in the journal, and ends with this server: {error}"
            result, is_saved = replace(result, warnings=(*result.warnings, warning)), False
        self._limit_book.note(result, was_rate_limited=invocation.progress.was_rate_limited)
        invocation.settle(result)
        self._roster.retire(run, is_saved=is_saved)
        run.changed()


def _report_defect(run: Run, error: Exception) -> str:
    logger.error("Supervising run %s failed", run.id, exc_info=error)
    return f"AgentNave itself failed ({type(error).__name__}); its log has the details."
