"""Answering an approval request. One that `decide` leaves open is allowed in no other way."""

from agentnave.application.running.finder import RunFinder
from agentnave.application.running.run import Run
from agentnave.domain.errors import RequestError


class Approver:
    def __init__(self, finder: RunFinder) -> None:
        self._finder = finder

    async def answer(
        self,
        invocation_id: str,
        request_id: str,
        allow: bool,
        reason: str | None = None,
        remember: str | None = None,
    ) -> None:
        run = await self._finder.find_own(invocation_id)
        if isinstance(run, Run) and run.answer_approval(request_id, allow, reason, remember):
            return
        raise RequestError(
            f"Approval request {request_id[:80]!r} is not pending: it was answered already, "
            "was withdrawn, or its run has ended. Nothing was done. Call wait_agent."
        )
