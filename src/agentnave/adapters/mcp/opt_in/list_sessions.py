"""`list_sessions`, of the `team` toolset."""

from functools import partial
from typing import Annotated, Self

from pydantic import Field

from agentnave.adapters.mcp.arguments import Arguments, Text
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.fitting import how_many_fit
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.shortening import Whole
from agentnave.adapters.mcp.tool import READS, AnyTool, Tool
from agentnave.application.team.list_sessions import SessionLister
from agentnave.domain.sessions import MOST_LISTED, USUALLY_LISTED, Session


class SessionsArguments(Arguments):
    provider: str
    cwd: Text = Field(description="Absolute path.")
    limit: int = Field(USUALLY_LISTED, ge=1, le=MOST_LISTED)
    remote: Text | None = Field(None, description="Look on that machine.")


class SessionReply(Reply):
    session_id: Annotated[str, Whole()]
    title: Annotated[str | None, Whole()]
    updated_at: Annotated[str | None, Whole()]

    @classmethod
    def of_session(cls, session: Session) -> Self:
        time = session.updated_at
        return cls.of(session, updated_at=time and f"{time:%Y-%m-%dT%H:%M:%SZ}")


class SessionsReply(Reply):
    sessions: Annotated[list[SessionReply], Whole()]
    more: bool = False
    unreadable: int = 0


def list_sessions_tool(lister: SessionLister) -> AnyTool:
    async def list_sessions(given: SessionsArguments, caller: Caller) -> SessionsReply:
        found = await lister.newest(given.provider, given.cwd, given.limit, given.remote)
        rows = [SessionReply.of_session(session) for session in found.sessions]
        reply = partial(SessionsReply, unreadable=found.unreadable)
        count = how_many_fit(rows, reply(sessions=[], more=True), caller.room)
        return reply(sessions=rows[:count], more=found.more or count < len(rows))

    return Tool(
        name="list_sessions",
        title="List a CLI's own sessions",
        description="List a CLI's sessions in a folder, newest first, also those that the user "
        "began. To resume one, give start_agent its session_id and that cwd; ask the user first "
        "if they may still have it open. Costs no model turn.",
        arguments=SessionsArguments,
        reply=SessionsReply,
        annotations=READS,
        handler=list_sessions,
    )
