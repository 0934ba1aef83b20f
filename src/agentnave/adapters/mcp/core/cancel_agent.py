"""`cancel_agent`, which stops a run."""

from agentnave.adapters.mcp.arguments import (
    InvocationArguments,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import (
    RunReply,
    mark_sent,
)
from agentnave.adapters.mcp.tool import (
    AnyTool,
    Tool,
    hints,
)
from agentnave.application.services import Services


def cancel_agent_tool(services: Services) -> AnyTool:
    async def cancel(given: InvocationArguments, caller: Caller) -> RunReply:
        reply = RunReply.of_report(await services.canceller.cancel(given.invocation_id))
        mark_sent(services, caller, reply)
        return reply

    return Tool(
        name="cancel_agent",
        title="Cancel a subagent",
        description="Stop a run and every process it started; returns once they are gone. Edits "
        "already made stay. A finished run keeps its result.",
        arguments=InvocationArguments,
        reply=RunReply,
        annotations=hints(destructive=True, idempotent=True),
        handler=cancel,
    )
