"""Tells a new run what a finished one did, so that another provider can take over."""

from agentnave.application.ports.evidence import EvidenceStore
from agentnave.application.ports.store import RunStore
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.run import Run
from agentnave.domain.errors import InvalidRequest, UnknownInvocation
from agentnave.domain.evidence import CommandRun
from agentnave.domain.quoting import HANDED_COMMANDS, with_handoff
from agentnave.domain.record import RunRecord
from agentnave.domain.redaction import Redactor

_RUNS_SEARCHED = 300


class Handoffs:
    def __init__(
        self, finder: RunFinder, store: RunStore, evidence: EvidenceStore, redactor: Redactor
    ) -> None:
        self._finder = finder
        self._store = store
        self._evidence = evidence
        self._redactor = redactor

    async def add_to(self, prompt: str, invocation_id: str) -> str:
        try:
            earlier = await self._finder.find(invocation_id)
        except UnknownInvocation:
            raise InvalidRequest(
                "handoff_from is no invocation_id that is kept here; list_agents has those"
            ) from None
        if isinstance(earlier, Run) or earlier.result is None:
            raise InvalidRequest("handoff_from must be finished; wait for that run, or cancel it")
        total = earlier.result.commands.total if earlier.result.commands else 0
        commands = await self._last_commands(earlier.id, total)
        return with_handoff(prompt, earlier, await self._first_task(earlier), commands)

    async def _last_commands(self, run_id: str, total: int) -> list[CommandRun]:
        first = max(0, total - HANDED_COMMANDS)
        commands: list[CommandRun] = []
        while first + len(commands) < total:
            if not (piece := await self._evidence.commands_from(run_id, first + len(commands))):
                break
            commands += self._redactor.mask(piece)
        return commands

    async def _first_task(self, earlier: RunRecord) -> str | None:
        """A follow-up's own prompt, such as "go on", would not say what the work is."""
        request = earlier.request
        if request.session_id is None:
            return None
        runs = await self._store.recent_in(
            request.provider, request.cwd, request.options.remote, _RUNS_SEARCHED
        )
        on_session = [run.id for run in runs if run.session_id == request.session_id]
        if not on_session or on_session[-1] == earlier.id:
            return None
        first = await self._store.get(on_session[-1])
        return first and first.request.prompt
