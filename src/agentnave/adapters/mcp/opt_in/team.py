"""The `team` toolset."""

from pydantic import Field

from agentnave.adapters.mcp.core.arguments import InvocationArguments, Text
from agentnave.adapters.mcp.core.reply_schemas import COUNT, TEXT, record
from agentnave.adapters.mcp.core.tools import task_tailoring
from agentnave.adapters.mcp.opt_in.batch import batch_tool
from agentnave.adapters.mcp.opt_in.mail import mail_tools
from agentnave.adapters.mcp.tool import AnyTool, Caller, Json, Tool, hints
from agentnave.application.services import Services
from agentnave.application.team.services import Team
from agentnave.domain.text import prefix_within
from agentnave.settings import Settings


class ReplaceArguments(InvocationArguments):
    path: Text = Field(description="Relative to the run's cwd, or absolute and inside it.")
    old_text: Text = Field(description="Must occur exactly once.")
    new_text: str


def team_tools(team: Team, services: Services, settings: Settings) -> list[AnyTool]:
    async def replace(given: ReplaceArguments, call: Caller) -> Json:
        path, line = await team.replacer.replace(
            given.invocation_id, given.path, given.old_text, given.new_text
        )
        return {"path": prefix_within(path, call.room // 2), "line": line}

    tailoring = task_tailoring(services.policy, settings)
    return [
        batch_tool(team.batch, services.redactor, tailoring, settings.max_output_chars),
        *mail_tools(team.mail),
        Tool(
            "replace_in_file",
            "Replace text in a run's file",
            "Make one exact replacement in a text file under a run's cwd, when a subagent has "
            "fumbled a small edit. The encoding, line ends and mode are kept.",
            ReplaceArguments,
            record({"path": TEXT, "line": COUNT}),
            hints(destructive=True),
            replace,
        ),
    ]
