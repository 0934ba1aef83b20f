"""Runs one task for each invocation.

Whatever happens, that task leaves one result and no process.
"""

import logging
from collections.abc import Callable

from agentnave.application.ports.channel import Connector
from agentnave.application.ports.clock import Clock
from agentnave.application.running.background import Background
from agentnave.application.running.checkpoints import Checkpoints
from agentnave.application.running.deadline import Deadline
from agentnave.application.running.isolation import Isolation
from agentnave.application.running.outcome_collector import OutcomeCollector, unchecked_answer
from agentnave.application.running.rate_limit_history import RateLimitHistory
from agentnave.application.running.registry import RunRegistry
from agentnave.application.running.retrying_store import RetryingStore
from agentnave.application.running.run import Run
from agentnave.application.running.turn_loop import TurnLoop
from agentnave.domain.failure import Failure, LaunchError, Reason
from agentnave.domain.lifecycle import Ending, Trigger
from agentnave.domain.lines import LineTooLong
from agentnave.domain.outcome import RunOutcome
from agentnave.domain.record import RunRecord
from agentnave.domain.verdict import result_of

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        registry: RunRegistry,
        store: RetryingStore,
        outcomes: OutcomeCollector,
        isolation: Isolation,
        rate_limits: RateLimitHistory,
        clock: Clock,
        background: Background,
        checkpoint_seconds: float | None,
        restart_advice: Callable[[], str | None],
    ) -> None:
        """`restart_advice` gives a hint if an upgrade under this server explains a defect."""
        self._restart_advice = restart_advice
        self._registry = registry
        self._store = store
        self._outcomes = outcomes
        self._isolation = isolation
        self._rate_limits = rate_limits
        self._clock = clock
        self._background = background
        self._checkpoint_seconds = checkpoint_seconds

    async def adopt(self, run: Run, connector: Connector) -> None:
        """Take charge of a new run. If this raises, the run never existed."""
        try:
            await self._registry.add(run)
            self._background.spawn(lambda: self._supervise(run, connector))
        except BaseException:
            self._registry.discard(run)
            run.machine.slots.give_back(run.ticket)
            # It was listed while it was being stored, so somebody may be waiting for its result.
            run.end(Ending.CANCELLED)
            outcome = RunOutcome(run.seconds, self._clock.wall())
            run.invocation.settle(result_of(run.invocation, outcome))
            run.changed()
            raise

    async def _supervise(self, run: Run, connector: Connector) -> None:
        self._outcomes.watch(run)
        if run.held_back:
            await run.held_back.wait()
        turns = TurnLoop(run, connector, lambda: self._outcomes.open(run))
        with Checkpoints(run, self._store, self._clock, self._checkpoint_seconds):
            await self._drive(run, turns)
            record = await self._conclude(run, turns)
        run.machine.slots.give_back(run.ticket)
        if not (run.outlives_server and run.invocation.ending is Ending.SHUTDOWN):
            await self._publish(run, record)
        if run.invocation.ending is Ending.SHUTDOWN:
            # The host may kill the server at any moment now, so the result went first.
            await self._isolation.leave(run, has_changes=False)

    async def _drive(self, run: Run, turns: TurnLoop) -> None:
        try:
            with run.alive:
                if not run.ticket.is_set():
                    await run.ticket.wait()
                if not run.invocation.advance(Trigger.ADMIT):
                    return
                deadline = Deadline(run, self._clock)
                try:
                    await self._isolation.prepare(run, deadline)
                    await turns.take_all(deadline)
                finally:
                    deadline.cancel()
        except LaunchError as error:
            run.end(Ending.LAUNCH_FAILED, error.failure)
        except LineTooLong:
            run.end(Ending.OVERFLOWED)
        except Exception as error:
            message, hint = _report_defect(run, error), self._restart_advice()
            run.end(Ending.BROKE, Failure(Reason.UNKNOWN, message, hint=hint))

    async def _conclude(self, run: Run, turns: TurnLoop) -> RunRecord:
        """Ends the run's processes, and gives its last record, which has its result."""
        invocation = run.invocation
        try:
            outcome = await self._outcomes.close(run, await turns.finish())
        except Exception as error:
            invocation.notices.append(message := _report_defect(run, error))
            has_schema = invocation.request.options.output_schema is not None
            unchecked = unchecked_answer(message) if has_schema else None
            outcome = RunOutcome(run.seconds, self._clock.wall(), schema_failure=unchecked)
        try:
            if invocation.ending is not Ending.SHUTDOWN:
                await self._isolation.leave(run, has_changes=bool(outcome.changed_files))
            invocation.close(run.seconds)
            result = result_of(invocation, outcome)
            invocation.log.add(run.seconds, "finished", result.status)
            return run.record(result)
        except Exception as error:
            return run.record_of_defect(_report_defect(run, error))

    async def _publish(self, run: Run, record: RunRecord) -> None:
        """Stores the result before anybody can see it, so that one once given is never lost."""
        await self._store.finish(record)
        result = (self._store.unsaved(run.id) or record).result
        assert result is not None
        self._rate_limits.note(result, was_rate_limited=run.invocation.progress.was_rate_limited)
        run.invocation.settle(result)
        self._registry.remove(run)
        run.changed()


def _report_defect(run: Run, error: Exception) -> str:
    logger.error("Supervising run %s failed", run.id, exc_info=error)
    return f"AgentNave itself failed ({type(error).__name__}); its log has the details."
