"""`list_agents`, which lists runs and adds up their usage."""

from functools import partial
from typing import Annotated, Self

from pydantic import Field

from agentnave.adapters.mcp.arguments import (
    Arguments,
    Cursor,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import (
    State,
    UsageReply,
)
from agentnave.adapters.mcp.fitting import how_many_fit
from agentnave.adapters.mcp.reply import Reply, encode
from agentnave.adapters.mcp.shortening import (
    Always,
    Whole,
)
from agentnave.adapters.mcp.tool import (
    READS,
    AnyTool,
    Tool,
)
from agentnave.application.services import Services
from agentnave.application.use_cases.queries.listing import Listing, Row
from agentnave.domain.access import Access
from agentnave.domain.result import Status
from agentnave.domain.text import one_line

_CWD_CHARS = 300


class ListArguments(Arguments):
    state: State | None = None
    limit: int = Field(20, ge=1, le=1000)
    cursor: Cursor = None


def _short_cwd(cwd: str) -> str:
    return cwd if len(cwd) <= _CWD_CHARS else one_line(cwd, _CWD_CHARS)


class RowReply(Reply):
    invocation_id: str
    label: str | None = None
    state: State
    provider: str
    status: Status | None = None
    needs_answer: bool = False
    access: Access | None = None
    """This and the next two are sent for a live run."""
    last_action: Annotated[str | None, Whole()] = None
    provider_usage: UsageReply | None = None
    pane: str | None = None
    pane_alive: bool | None = None
    age_seconds: int
    cwd: Annotated[str | None, Always(_short_cwd)] = None
    remote: str | None = None
    session_id: Annotated[str | None, Always(partial(one_line, limit=256))] = None

    @classmethod
    def of_row(cls, row: Row) -> Self:
        return cls.of(
            row.run,
            invocation_id=row.run.id,
            state="finished" if row.run.status else "running",
            needs_answer=row.needs_answer,
            access=None if row.run.status else row.run.access,
            last_action=row.snapshot and row.snapshot.last_action,
            provider_usage=row.snapshot and row.snapshot.provider_usage,
            pane=row.pane and row.pane.id,
            pane_alive=row.pane and row.pane.is_alive,
            age_seconds=row.age_seconds,
        )


class TotalsReply(UsageReply):
    incomplete: tuple[str, ...] = ()


class ListingReply(Reply):
    agents: Annotated[list[RowReply], Whole()]
    usage: TotalsReply
    next_cursor: Annotated[str | None, Whole()] = None

    @classmethod
    def of_listing(cls, listing: Listing, rows: list[RowReply]) -> Self:
        usage = TotalsReply.of(listing.totals.usage, incomplete=listing.totals.incomplete)
        return cls(agents=rows, usage=usage, next_cursor=listing.next_cursor)


def list_agents_tool(services: Services) -> AnyTool:
    async def list_runs(given: ListArguments, caller: Caller) -> ListingReply:
        finished = None if given.state is None else given.state == "finished"
        limit = given.limit
        while True:
            listing = await services.lister.list(
                finished=finished, limit=limit, cursor=given.cursor
            )
            rows = [RowReply.of_row(row) for row in listing.rows]
            reply = ListingReply.of_listing(listing, rows)
            if len(rows) <= 1 or len(encode(reply.as_json())) <= caller.room:
                return reply
            limit = max(1, how_many_fit(rows, ListingReply.of_listing(listing, []), caller.room))
            if limit == len(rows):
                return reply
            # Ask again, since only the store can give the cursor of a shorter page.

    return Tool(
        name="list_agents",
        title="List subagent runs",
        description="List runs, newest first, with usage totals. Use it to find an id that you "
        "have lost.",
        arguments=ListArguments,
        reply=ListingReply,
        annotations=READS,
        handler=list_runs,
    )
