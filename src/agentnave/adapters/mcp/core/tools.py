"""The list of the tools that are always served."""

from agentnave.adapters.mcp.core.answer_agent import answer_agent_tool
from agentnave.adapters.mcp.core.cancel_agent import cancel_agent_tool
from agentnave.adapters.mcp.core.list_agents import list_agents_tool
from agentnave.adapters.mcp.core.list_providers import list_providers_tool
from agentnave.adapters.mcp.core.read_agent import read_agent_tool
from agentnave.adapters.mcp.core.send_agent import send_agent_tool
from agentnave.adapters.mcp.core.start_agent import start_agent_tool
from agentnave.adapters.mcp.core.wait_agent import wait_agent_tool
from agentnave.adapters.mcp.core.wait_agents import wait_agents_tool
from agentnave.adapters.mcp.tool import AnyTool
from agentnave.application.services import Services
from agentnave.settings import Settings


def core_tools(services: Services, settings: Settings) -> list[AnyTool]:
    """The tools, in the order in which hosts are shown them."""
    return [
        start_agent_tool(services),
        wait_agent_tool(services),
        cancel_agent_tool(services),
        wait_agents_tool(services, settings),
        list_agents_tool(services),
        read_agent_tool(services),
        send_agent_tool(services),
        answer_agent_tool(services),
        list_providers_tool(services),
    ]
