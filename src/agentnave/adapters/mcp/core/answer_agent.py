"""`answer_agent`, which allows or denies what a run has asked to do."""

from pydantic import Field

from agentnave.adapters.mcp.arguments import (
    AlsoWait,
    InBackground,
    InvocationArguments,
    Text,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import (
    WaitReply,
    reply_about_run,
)
from agentnave.adapters.mcp.tool import (
    ACTS,
    AnyTool,
    Tool,
)
from agentnave.adapters.mcp.waiting.wait import Wait
from agentnave.application.services import Services


class AnswerArguments(InvocationArguments):
    request_id: Text
    allow: bool = Field(strict=True)
    reason: str | None = Field(None, max_length=2000, description="Why it is denied.")
    remember: Text | None = Field(
        None, description="A prefix of the command, to allow from now on."
    )
    wait_timeout_seconds: AlsoWait = None
    background: InBackground = False


def answer_agent_tool(services: Services) -> AnyTool:
    async def answer(given: AnswerArguments, caller: Caller) -> WaitReply | Wait[WaitReply]:
        await services.approver.answer(
            given.invocation_id, given.request_id, given.allow, given.reason, given.remember
        )
        return reply_about_run(
            services,
            caller,
            given.invocation_id,
            given.wait_timeout_seconds,
            background=given.background,
        )

    return Tool(
        name="answer_agent",
        title="Answer a subagent's approval request",
        description="$how_to_answer",
        arguments=AnswerArguments,
        reply=WaitReply,
        annotations=ACTS,
        handler=answer,
    )
