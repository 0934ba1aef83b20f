"""The handlers of the tools that start, wait for and talk to runs."""

from collections.abc import Sequence

from agentnave.adapters.mcp.core import arguments as args
from agentnave.adapters.mcp.core.fitting import fit
from agentnave.adapters.mcp.tool import Caller, Json, encode
from agentnave.application.services import Services
from agentnave.domain.inbox import Delivery
from agentnave.domain.result import Report

_MORE_TO_COME = "Not all entries fitted. Call again without the ids that you have been sent."


class RunHandlers:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def start(self, given: args.StartArguments, call: Caller) -> Json:
        invocation_id = await self._services.starter.start(given.task())
        self._services.unsent_results.track(call.client, invocation_id)
        return await self.reply(invocation_id, given.wait_timeout_seconds, call)

    async def wait(self, given: args.WaitArguments, call: Caller) -> Json:
        return await self.reply(given.invocation_id, given.wait_timeout_seconds, call)

    async def cancel(self, given: args.InvocationArguments, call: Caller) -> Json:
        report = await self._services.canceller.cancel(given.invocation_id)
        return self._deliver([report], call, call.room)[0]

    async def send(self, given: args.SendArguments, call: Caller) -> Json:
        sent = await self._services.messenger.send(
            given.invocation_id,
            given.message,
            interrupt=given.interrupt,
            model=given.model,
            access=given.access,
        )
        if sent.delivery is Delivery.RESUMED:
            self._services.unsent_results.track(call.client, sent.invocation_id)
        # An interrupt alone has ended the run, so "running" would be untrue.
        seconds = 0 if given.message is None else given.wait_timeout_seconds
        return await self.reply(sent.invocation_id, seconds, call, delivery=sent.delivery)

    async def answer(self, given: args.AnswerArguments, call: Caller) -> Json:
        await self._services.approver.answer(
            given.invocation_id, given.request_id, given.allow, given.reason
        )
        return await self.reply(given.invocation_id, given.wait_timeout_seconds, call)

    async def wait_many(self, given: args.WaitManyArguments, call: Caller) -> Json:
        ids = given.invocation_ids or await self._services.unsent_results.for_client(call.client)
        seconds = given.wait_timeout_seconds
        reports = await self._services.waiter.wait(
            ids,
            call.max_wait_seconds if seconds is None else call.seconds_to_wait(seconds),
            for_all=given.until == "all",
            on_progress=call.on_progress,
        )
        reports.sort(key=lambda report: (not report.needs_attention, report.result is None))
        frame = {"finished": (), "running": (), "remaining": len(reports), "hint": _MORE_TO_COME}
        entries = self._deliver(reports, call, call.room - len(encode(frame)))
        reply: Json = {
            state: [entry for entry in entries if entry["state"] == state]
            for state in ("finished", "running")
        }
        if remaining := len(reports) - len(entries):
            reply |= {"remaining": remaining, "hint": _MORE_TO_COME}
        return reply

    async def reply(
        self, invocation_id: str, wait_seconds: float | None, call: Caller, **more: object
    ) -> Json:
        """The reply about one run: its bare id, or where it stands after a wait."""
        if wait_seconds is None:
            return {"invocation_id": invocation_id, "state": "running", **more}
        reports = await self._services.waiter.wait(
            [invocation_id], call.seconds_to_wait(wait_seconds), on_progress=call.on_progress
        )
        return self._deliver(reports, call, call.room - len(encode(more)))[0] | more

    def _deliver(self, reports: Sequence[Report], call: Caller, room: int) -> list[Json]:
        entries = fit(reports, room)
        for report in reports[: len(entries)]:
            if report.result:
                self._services.unsent_results.mark_sent(call.client, report.invocation_id)
        return entries
