"""`replace_in_file`, of the `team` toolset."""

from pydantic import Field

from agentnave.adapters.mcp.arguments import (
    InvocationArguments,
    Text,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.tool import (
    AnyTool,
    Tool,
    hints,
)
from agentnave.application.team.replace import Replacer


class ReplaceArguments(InvocationArguments):
    path: Text = Field(description="Relative to the run's cwd, or absolute and inside it.")
    old_text: Text = Field(description="Must occur exactly once.")
    new_text: str


class ReplacedReply(Reply):
    path: str
    line: int


def replace_in_file_tool(replacer: Replacer) -> AnyTool:
    async def replace(given: ReplaceArguments, _: Caller) -> ReplacedReply:
        path, line = await replacer.replace(
            given.invocation_id, given.path, given.old_text, given.new_text
        )
        return ReplacedReply(path=path, line=line)

    return Tool(
        name="replace_in_file",
        title="Replace text in a run's file",
        description="Make one exact replacement in a text file under a run's cwd, when a subagent "
        "has fumbled a small edit. The encoding, line ends and mode are kept.",
        arguments=ReplaceArguments,
        reply=ReplacedReply,
        annotations=hints(destructive=True),
        handler=replace,
    )
