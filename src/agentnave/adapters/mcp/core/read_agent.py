"""`read_agent`, which reads a run's long texts in pages."""

from typing import Annotated

from agentnave.adapters.mcp.arguments import (
    Cursor,
    InvocationArguments,
)
from agentnave.adapters.mcp.callers import Caller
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
from agentnave.domain.views import View

PAGE_FRAME_CHARS = 64
"""The room that a page's keys and its cursor take."""


class ReadArguments(InvocationArguments):
    view: View = View.EVENTS
    cursor: Cursor = None


class PageReply(Reply):
    text: Annotated[str, Whole()]
    next_cursor: str | None


def read_agent_tool(services: Services) -> AnyTool:
    async def read(given: ReadArguments, caller: Caller) -> PageReply:
        page = await services.reader.read(
            given.invocation_id, given.view, given.cursor, caller.room - PAGE_FRAME_CHARS
        )
        return PageReply.of(page)

    return Tool(
        name="read_agent",
        title="Read a subagent run",
        description="Read the whole of something that a reply cut, or check a run's work "
        "(events, commands, diff). details has the full lists, error or approval. Repeat with "
        "next_cursor until it is null; on a live run it marks where to go on later.",
        arguments=ReadArguments,
        reply=PageReply,
        annotations=READS,
        handler=read,
    )
