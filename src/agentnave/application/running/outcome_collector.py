"""Gathers what the verdict needs beyond the run's events, once its processes are gone."""

from contextlib import suppress

from agentnave.application.ports.clock import Clock
from agentnave.application.ports.driver import Drivers
from agentnave.application.ports.schemas import SchemaChecker
from agentnave.application.running.change_watch import ChangeWatch
from agentnave.application.running.run import Run
from agentnave.domain.answer import json_in
from agentnave.domain.failure import Exit, LaunchError
from agentnave.domain.invocation import Invocation
from agentnave.domain.lifecycle import Ending
from agentnave.domain.verdict import RunOutcome


class OutcomeCollector:
    def __init__(
        self, drivers: Drivers, schemas: SchemaChecker, changes: ChangeWatch, clock: Clock
    ) -> None:
        self._drivers = drivers
        self._schemas = schemas
        self._changes = changes
        self._clock = clock

    async def open(self, run: Run) -> None:
        await self._changes.begin(run)

    async def close(self, run: Run, exit: Exit) -> RunOutcome:
        changed_files = await self._changes.end(run)
        structured_json, mismatch = await self._check_answer(run.invocation)
        transcript_path = None if exit.lost else await self._find_transcript(run)
        return RunOutcome(
            seconds=run.seconds,
            wall_time=self._clock.wall(),
            exit=exit,
            stderr=run.stderr,
            structured_json=structured_json,
            schema_mismatch=mismatch,
            changed_files=changed_files,
            transcript_path=transcript_path,
        )

    async def _check_answer(self, invocation: Invocation) -> tuple[str | None, str | None]:
        """The answer as JSON if it fits the schema, or else what is wrong with it."""
        schema, progress = invocation.request.options.output_schema, invocation.progress
        if schema is None or not (progress.answer and progress.turn_end):
            return None, None
        text = json_in(progress.turn_end.structured or progress.answer)
        if text is None:
            return None, "The answer does not match output_schema at $: it is not JSON."
        if mismatch := await self._schemas.mismatch(schema, text):
            return None, f"The answer does not match output_schema: {mismatch}"
        return text, None

    async def _find_transcript(self, run: Run) -> str | None:
        request, progress = run.invocation.request, run.invocation.progress
        is_leaving = run.invocation.ending is Ending.SHUTDOWN
        if is_leaving or progress.facts.transcript_path or not progress.session_id:
            return None
        with suppress(LaunchError):
            if pattern := self._drivers(request.provider).transcript(
                progress.session_id, request.cwd
            ):
                return await run.machine.launcher.find_file(pattern)
        return None
