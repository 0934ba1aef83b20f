"""`wait_agents`, which waits for many runs in one call."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field

from agentnave.adapters.mcp.arguments import (
    Arguments,
    MaybeEncoded,
    Text,
    WaitSeconds,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import (
    RunReply,
    mark_sent,
)
from agentnave.adapters.mcp.fitting import how_many_fit
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.shortening import (
    Whole,
)
from agentnave.adapters.mcp.tool import (
    READS,
    AnyTool,
    Tool,
)
from agentnave.application.services import Services
from agentnave.domain import limits
from agentnave.domain.errors import RequestError
from agentnave.domain.result import Report

_MORE_TO_COME = "Not all entries fitted. Call again without the ids that you have been sent."


class WaitManyArguments(Arguments):
    invocation_ids: Annotated[list[Text], MaybeEncoded] | None = Field(
        None,
        max_length=limits.KEPT_RESULTS + limits.QUEUED_RUNS,
        description="Default: all your runs whose results you have not been sent.",
    )
    until: Literal["all", "any"] = "all"
    wait_timeout_seconds: WaitSeconds | None = Field(
        None, description="Default: the longest allowed."
    )


class ManyRunsReply(Reply):
    finished: Annotated[list[RunReply], Whole()]
    running: Annotated[list[RunReply], Whole()]
    remaining: int = 0
    hint: str | None = None

    @classmethod
    def of_reports(cls, reports: Sequence[Report], room: int) -> Self:
        """Takes as many of the first reports as fit, and at least one."""
        entries = [RunReply.of_report(report) for report in reports]
        if len(entries) > 1:
            frame = cls(finished=[], running=[], remaining=len(entries), hint=_MORE_TO_COME)
            entries = entries[: max(1, how_many_fit(entries, frame, room))]
        remaining = len(reports) - len(entries)
        return cls(
            finished=[entry for entry in entries if entry.result],
            running=[entry for entry in entries if not entry.result],
            remaining=remaining,
            hint=_MORE_TO_COME if remaining else None,
        )


def wait_agents_tool(services: Services) -> AnyTool:
    async def wait(given: WaitManyArguments, caller: Caller) -> ManyRunsReply:
        if caller.is_anonymous and not given.invocation_ids:
            raise RequestError(
                "This server is shared, and your connection has no session, so it cannot tell "
                "which runs are yours. Retry with invocation_ids; list_agents finds lost ones."
            )
        seconds = given.wait_timeout_seconds
        reports = await services.waiter.wait(
            given.invocation_ids or await services.unsent_results.for_client(caller.client),
            caller.max_wait_seconds if seconds is None else caller.seconds_to_wait(seconds),
            for_all=given.until == "all",
            on_progress=caller.on_progress,
        )
        # If not all fit, those that need an answer matter most, and then the results.
        reports.sort(key=lambda report: (not report.needs_attention, report.result is None))
        reply = ManyRunsReply.of_reports(reports, caller.room)
        for entry in reply.finished:
            mark_sent(services, caller, entry)
        return reply

    return Tool(
        name="wait_agents",
        title="Wait for several subagents",
        description="Wait for many runs in one call; needs no arguments. Entries are as in "
        "wait_agent. Call again while running is not empty or remaining is set.",
        arguments=WaitManyArguments,
        reply=ManyRunsReply,
        annotations=READS,
        handler=wait,
    )
