"""Answering an approval request. This is the only way in which one is ever allowed under `ask`."""

from agentnave.application.running.finder import RunFinder
from agentnave.application.running.run import Run
from agentnave.domain.errors import RequestError


class Approver:
    def __init__(self, finder: RunFinder) -> None:
        self._finder = finder

    async def answer(
        self, invocation_id: str, request_id: str, allow: bool, reason: str | None = None
    ) -> None:
        run = await self._finder.find_own(invocation_id)
        if not (
            isinstance(run, Run)
            and run.channel
            and run.takes_input
            and (asked := run.invocation.turn.take_approval(request_id))
        ):
            raise RequestError(
                f"Approval request {request_id[:80]!r} is not pending: it was answered already, "
                "was withdrawn, or its run has ended. Nothing was done. Call wait_agent."
            )
        run.invocation.log.add(run.seconds, "answered", "allowed" if allow else "denied")
        run.channel.answer(asked.request_id, allow, reason)
        run.changed()
