"""Cancelling a run."""

from agentnave.application.running.roster import Roster
from agentnave.application.running.run import Run, wait_until
from agentnave.domain.lifecycle import Ending
from agentnave.domain.result import Report


class Canceller:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster

    async def cancel(self, invocation_id: str) -> Report:
        """Returns once the processes are gone. A run that had ended keeps its own result."""
        found = await self._roster.find_own(invocation_id)
        if isinstance(found, Run):
            found.end(Ending.CANCELLED)
            await wait_until([found], lambda: found.invocation.result)
        await self._roster.windows.close(found.id)
        return self._roster.report(found)
