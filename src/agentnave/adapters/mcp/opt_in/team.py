"""The list of the `team` toolset's tools."""

from agentnave.adapters.mcp.opt_in.list_sessions import list_sessions_tool
from agentnave.adapters.mcp.opt_in.mail import post_message_tool, read_messages_tool
from agentnave.adapters.mcp.opt_in.replace_in_file import replace_in_file_tool
from agentnave.adapters.mcp.opt_in.start_agents import start_agents_tool
from agentnave.adapters.mcp.tool import (
    AnyTool,
)
from agentnave.application.services import Services
from agentnave.application.team.services import Team
from agentnave.settings import Settings


def team_tools(team: Team, services: Services, settings: Settings) -> list[AnyTool]:
    return [
        start_agents_tool(team.batch, services, settings),
        post_message_tool(team.mail),
        read_messages_tool(team.mail),
        replace_in_file_tool(team.replacer),
        list_sessions_tool(team.sessions),
    ]
