"""`wait_agent`, which waits for one run."""

from agentnave.adapters.mcp.arguments import (
    InvocationArguments,
    WaitSeconds,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import (
    RunReply,
    reply_about_run,
)
from agentnave.adapters.mcp.tool import (
    READS,
    AnyTool,
    Tool,
)
from agentnave.application.services import Services


class WaitArguments(InvocationArguments):
    wait_timeout_seconds: WaitSeconds = 30


def wait_agent_tool(services: Services) -> AnyTool:
    async def wait(given: WaitArguments, caller: Caller) -> RunReply:
        return await reply_about_run(
            services, caller, given.invocation_id, given.wait_timeout_seconds
        )

    return Tool(
        name="wait_agent",
        title="Wait for a subagent",
        description="Wait for one run; prefer one long wait to many short ones. finished: check "
        "result.status, and follow error.hint. running: it goes on, so wait again; if "
        "snapshot.approval is set, call answer_agent first.",
        arguments=WaitArguments,
        reply=RunReply,
        annotations=READS,
        handler=wait,
    )
