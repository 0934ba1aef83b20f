"""Cancelling a run."""

from agentnave.application.ports.windows import Windows
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.run import Run, wait_until
from agentnave.domain.lifecycle import Ending
from agentnave.domain.result import Report


class Canceller:
    def __init__(self, finder: RunFinder, windows: Windows) -> None:
        self._finder = finder
        self._windows = windows

    async def cancel(self, invocation_id: str) -> Report:
        """Returns once the processes are gone. A run that had ended keeps its own result."""
        found = await self._finder.find_own(invocation_id)
        if isinstance(found, Run):
            found.end(Ending.CANCELLED)
            await wait_until([found], lambda: found.invocation.result)
        await self._windows.close(found.id)
        return self._finder.report(found)
