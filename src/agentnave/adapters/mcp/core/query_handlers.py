"""The handlers of the tools that only look."""

from agentnave.adapters.mcp.core import arguments as args
from agentnave.adapters.mcp.core import provider_replies
from agentnave.adapters.mcp.tool import Caller, Json, encode, present
from agentnave.application.services import Services
from agentnave.application.use_cases.queries.listing import Listing, Row
from agentnave.domain.text import one_line

# Room for a reply's own keys and a cursor.
FRAME_CHARS = 64
_CWD_CHARS = 300


class QueryHandlers:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def read(self, given: args.ReadArguments, call: Caller) -> Json:
        page = await self._services.reader.read(
            given.invocation_id, given.view, given.cursor, call.room - FRAME_CHARS
        )
        return {"text": page.text, "next_cursor": page.next_cursor}

    async def list_runs(self, given: args.ListArguments, call: Caller) -> Json:
        finished = None if given.state is None else given.state == "finished"
        limit = given.limit
        while True:
            listing = await self._services.lister.list(
                finished=finished, limit=limit, cursor=given.cursor
            )
            reply = _listing(listing)
            if (size := len(encode(reply))) <= call.room or limit == 1:
                return reply
            # Only the store can give the cursor of a shorter page.
            limit = max(1, min(limit - 1, len(listing.rows) * call.room // size))

    async def providers(self, given: args.ProvidersArguments, call: Caller) -> Json:
        inspector, policy = self._services.inspector, self._services.policy
        if given.provider is not None:
            report = await inspector.inspect(given.provider)
            return {
                "providers": [provider_replies.detailed(report, policy, call.room - FRAME_CHARS)]
            }
        entries = [provider_replies.brief(report) for report in await inspector.locate_all()]
        if len(encode(entries)) > call.room - FRAME_CHARS:
            entries = [present(**(entry | {"path": None})) for entry in entries]
        return {"providers": entries}


def _listing(listing: Listing) -> Json:
    totals = listing.totals
    return {
        "agents": [_row(row) for row in listing.rows],
        "usage": totals.usage.known() | present(incomplete=list(totals.incomplete)),
    } | present(next_cursor=listing.next_cursor)


def _row(row: Row) -> Json:
    run = row.run
    return present(
        invocation_id=run.id,
        label=run.label,
        provider=run.provider,
        state="finished" if run.status else "running",
        status=run.status,
        needs_answer=row.needs_answer or None,
        pane=row.pane and row.pane.id,
        pane_alive=row.pane and row.pane.is_alive,
        age_seconds=row.age_seconds,
        cwd=run.cwd if len(run.cwd) <= _CWD_CHARS else one_line(run.cwd, _CWD_CHARS),
        remote=run.remote,
        session_id=run.session_id and one_line(run.session_id, 256),
    )
