"""`wait_agents`, which waits for many runs in one call."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field

from agentnave.adapters.mcp.arguments import (
    Arguments,
    InBackground,
    InvocationId,
    MaybeEncoded,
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
from agentnave.adapters.mcp.waiting.wait import Remarks, Wait, Wake
from agentnave.application.services import Services
from agentnave.domain import limits
from agentnave.domain.errors import RequestError
from agentnave.domain.result import Report
from agentnave.settings import Settings

_NONE_OF_YOURS = "list_agents has the ids of earlier sessions' runs, such as detached ones."
_MORE_TO_COME = "Not all entries fitted. Call wait_agents for the ids that you have not been sent."


class WaitManyArguments(Arguments):
    invocation_ids: Annotated[list[InvocationId], MaybeEncoded] | None = Field(
        None,
        max_length=limits.KEPT_RESULTS + limits.QUEUED_RUNS,
        description="Default: all your runs whose results you have not been sent.",
    )
    until: Literal["all", "any"] = "all"
    wait_timeout_seconds: WaitSeconds | None = Field(
        None, description="Default: the longest allowed."
    )
    background: InBackground = False


class ManyRunsReply(Reply):
    finished: Annotated[list[RunReply], Whole()]
    running: Annotated[list[RunReply], Whole()]
    remaining: int = 0
    wake: Wake | None = None
    hint: Annotated[str | None, Whole()] = None

    @classmethod
    def of_reports(
        cls, reports: Sequence[Report], room: int, remarks: Remarks | None = None
    ) -> Self:
        """Takes as many reports as fit, and at least one."""
        frame = cls(finished=[], running=[], **remarks or {})
        return frame.model_copy(update=fitting_runs(reports, frame, frame.hint, room, least=1))


def fitting_runs(
    reports: Sequence[Report], frame: Reply, hint: str | None, room: int, least: int
) -> dict[str, object]:
    """The fields of a `ManyRunsReply` that put into `frame` as many of the runs as fit."""
    # If not all fit, those that need an answer matter most, and then the results.
    ranked = sorted(reports, key=lambda report: (not report.needs_attention, not report.result))
    entries = [RunReply.of_report(report) for report in ranked]
    longer_hint = " ".join(filter(None, (hint, _MORE_TO_COME)))
    if len(entries) > least:
        frame = frame.model_copy(
            update={"finished": [], "running": [], "remaining": len(entries), "hint": longer_hint}
        )
        entries = entries[: max(least, how_many_fit(entries, frame, room))]
    remaining = len(reports) - len(entries)
    return {
        "finished": [entry for entry in entries if entry.result],
        "running": [entry for entry in entries if not entry.result],
        "remaining": remaining,
        "hint": longer_hint if remaining else hint,
    }


def wait_agents_tool(services: Services, settings: Settings) -> AnyTool:
    async def wait(given: WaitManyArguments, caller: Caller) -> Wait[ManyRunsReply]:
        if caller.is_anonymous and not given.invocation_ids:
            raise RequestError(
                "This server is shared, and your connection has no session, so it cannot tell "
                "which runs are yours. Retry with invocation_ids; list_agents finds lost ones."
            )

        def reply(reports: Sequence[Report], remarks: Remarks) -> ManyRunsReply:
            if settings.state_dir and not reports:
                remarks = Remarks(hint=_NONE_OF_YOURS) | remarks
            made = ManyRunsReply.of_reports(reports, caller.room, remarks)
            for entry in (*made.finished, *made.running):
                mark_sent(services, caller, entry)
            return made

        return Wait(
            invocation_ids=given.invocation_ids
            or await services.unsent_results.for_client(caller.client),
            seconds=given.wait_timeout_seconds,
            reply=reply,
            for_all=given.until == "all",
            background=given.background,
        )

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
