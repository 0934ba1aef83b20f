"""What a request reveals of its caller: who it is, how long it can wait, if it wants progress."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from mcp.server import ServerRequestContext

from agentnave.adapters.hosts.table import longest_wait
from agentnave.adapters.mcp.tool import Caller
from agentnave.application.use_cases.queries.wait import OnProgress
from agentnave.domain.result import Report
from agentnave.settings import Settings

Context = ServerRequestContext[Any, Any]

UNKNOWN_CLIENT = "unknown"
# A name that the client chose comes first, since it outlasts a session.
_IDENTIFYING_HEADERS = ("agentnave-client", "mcp-session-id")


def caller_of(context: Context, settings: Settings) -> Caller:
    params = context.session.client_params
    host = params.client_info.name if params else ""
    wants_progress = context.meta is not None and "progress_token" in context.meta
    return Caller(
        client=_client(context),
        room=settings.max_output_chars,
        max_wait_seconds=settings.max_wait_seconds or longest_wait(host),
        on_progress=_progress_reporter(context) if wants_progress else None,
    )


def _client(context: Context) -> str:
    """`clientInfo` will not do over HTTP: every window of one host sends the same."""
    if context.request is None:
        return "stdio"
    for header in _IDENTIFYING_HEADERS:
        if value := context.request.headers.get(header):
            return f"{header}: {value}"
    return UNKNOWN_CLIENT


def _progress_reporter(context: Context) -> OnProgress:
    # The protocol wants a rising number; a count of notices claims no progress of the task.
    notices = count(1)

    async def report(reports: Sequence[Report]) -> None:
        await context.session.report_progress(next(notices), None, _progress_line(reports))

    return report


def _progress_line(reports: Sequence[Report]) -> str:
    live = [report.snapshot for report in reports if report.snapshot]
    acting = [snapshot for snapshot in live if snapshot.last_action]
    latest = min(acting, key=lambda snapshot: snapshot.last_event_age_ms or 0, default=None)
    action = (latest and latest.last_action) or "no action yet"
    if len(reports) == 1:
        return action
    return f"{len(reports) - len(live)} of {len(reports)} finished; {action}"
