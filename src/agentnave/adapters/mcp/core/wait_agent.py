"""`wait_agent`, which waits for one run."""

from agentnave.adapters.mcp.arguments import (
    InvocationArguments,
    WaitSeconds,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import (
    WaitReply,
    reply_about_run,
)
from agentnave.adapters.mcp.tool import (
    READS,
    AnyTool,
    Tool,
)
from agentnave.adapters.mcp.waiting.wait import Wait
from agentnave.application.services import Services


class WaitArguments(InvocationArguments):
    wait_timeout_seconds: WaitSeconds = 30


def wait_agent_tool(services: Services) -> AnyTool:
    async def wait(given: WaitArguments, caller: Caller) -> WaitReply | Wait[WaitReply]:
        return reply_about_run(services, caller, given.invocation_id, given.wait_timeout_seconds)

    return Tool(
        name="wait_agent",
        title="Wait for a subagent",
        description="Wait for one run; prefer one long wait to many short ones. finished: check "
        "result.status, and follow error.hint. running: it goes on, so wait again; if "
        "snapshot.approval is set, $on_approval.",
        arguments=WaitArguments,
        reply=WaitReply,
        annotations=READS,
        handler=wait,
    )
