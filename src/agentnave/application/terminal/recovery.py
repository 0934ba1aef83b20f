"""Takes over the windows of a server that has gone, under the same invocation ids."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from agentnave.application.ports.channel import Connector
from agentnave.application.ports.clock import Clock
from agentnave.application.ports.multiplexer import Multiplexer
from agentnave.application.ports.store import RunStore, StoreError
from agentnave.application.running.machines import Machines
from agentnave.application.running.run import Run
from agentnave.application.running.supervisor import Supervisor
from agentnave.application.terminal.connector import Tuis
from agentnave.application.terminal.window_registry import OpenWindow, WindowRegistry
from agentnave.domain.access import Access
from agentnave.domain.errors import RequestError
from agentnave.domain.inbox import Message
from agentnave.domain.invocation import Invocation
from agentnave.domain.policy import Policy
from agentnave.domain.record import CHANGES_UNKNOWN_AFTER_RESTART, RunRecord
from agentnave.domain.redaction import Redactor
from agentnave.domain.request import Request

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Recovery:
    multiplexer: Multiplexer
    tuis: Tuis
    windows: WindowRegistry
    connector: Connector
    supervisor: Supervisor
    machines: Machines
    store: RunStore
    policy: Policy
    depth: Callable[[], int]
    redactor: Redactor
    clock: Clock

    async def adopt_orphans(self) -> None:
        for window_id, seen in self.multiplexer.others():
            if not await self._could_have_started(seen.turn.request):
                continue
            if claimed := self.multiplexer.claim(window_id):
                window, state = claimed
                await self._adopt(OpenWindow(window, self.tuis(state.turn.request.provider), state))

    async def _could_have_started(self, request: Request) -> bool:
        """A window would otherwise be a way round this server's guards."""
        try:
            self.policy.check_provider(request.provider)
            self.policy.check_depth(self.depth())
            await self.machines.get(None).launcher.resolve_directory(request.cwd)
            self.policy.check_widening(request.options, request.access)
            profile = self.tuis(request.provider).profile
            return self.policy.grant(request.access, None, profile) is request.access
        except RequestError:
            return False

    async def _adopt(self, opened: OpenWindow) -> None:
        turn, finished = opened.state.turn, opened.window.kept()
        for record in finished:
            self.windows.assign(record.id, opened)
            await self._restore(record)
        self.windows.assign(turn.invocation_id, opened)
        if any(record.id == turn.invocation_id for record in finished):
            return
        request = replace(turn.request, session_id=opened.state.session_id)
        opened.awaits_answer = turn.is_submitted
        if not turn.is_submitted:
            request = replace(request, prompt=turn.text)
        invocation = Invocation(turn.invocation_id, request, opened.tui.profile, self.redactor)
        for text, model in turn.queued:
            invocation.inbox.queue(Message(text, model))
        invocation.progress.earlier_outputs += turn.earlier_outputs
        invocation.notices += (n for n in turn.notices if n != CHANGES_UNKNOWN_AFTER_RESTART)
        if request.access is not Access.READ_ONLY:
            invocation.notices.append(CHANGES_UNKNOWN_AFTER_RESTART)
        try:
            run = Run(invocation, self.machines.get(None), self.clock, started_at=turn.started_at)
            run.outlives_server = True
            await self.supervisor.adopt(run, self.connector)
        except RequestError as error:
            logger.warning("Terminal run %s was not taken over: %s", turn.invocation_id, error)

    async def _restore(self, record: RunRecord) -> None:
        # Release 0.5.0 kept the prompt unmasked in a window's files.
        record = replace(record, request=self.redactor.mask(record.request))
        try:
            stored = await self.store.get(record.id)
            if stored is None or stored.result != record.result:
                await self.store.finish(record)
        except StoreError as error:
            logger.warning("Run %s is not in the journal: %s", record.id, error)
