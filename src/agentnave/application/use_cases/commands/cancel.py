"""Cancelling a run."""

from agentnave.application.running.registry import RunRegistry
from agentnave.application.running.run import Run, wait_until
from agentnave.domain.lifecycle import Ending
from agentnave.domain.result import Report


class Canceller:
    def __init__(self, registry: RunRegistry) -> None:
        self._registry = registry

    async def cancel(self, invocation_id: str) -> Report:
        """Returns once the processes are gone. A run that had ended keeps its own result."""
        found = await self._registry.find_own(invocation_id)
        if isinstance(found, Run):
            found.end(Ending.CANCELLED)
            await wait_until([found], lambda: found.invocation.result)
        await self._registry.windows.close(found.id)
        return self._registry.report(found)
