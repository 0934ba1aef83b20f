"""The SDK's low-level server, which lets us word every error, with our tools on it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from mcp import types
from mcp.server import Server

from agentnave.adapters.mcp.callers import Context, caller_of
from agentnave.adapters.mcp.fitting import fit
from agentnave.adapters.mcp.instructions import instructions
from agentnave.adapters.mcp.reply import Reply, encode
from agentnave.adapters.mcp.resources import Resources
from agentnave.adapters.mcp.shortening import both_ends
from agentnave.adapters.mcp.tool import AnyTool
from agentnave.application.ports.store import StoreError
from agentnave.application.services import Services
from agentnave.domain.errors import RequestError
from agentnave.settings import Settings
from agentnave.version import VERSION


def build_server(services: Services, settings: Settings, tools: Sequence[AnyTool]) -> Server[Any]:
    by_name = {tool.name: tool for tool in tools}
    redact = services.redactor.mask_known

    @cache
    def described() -> list[types.Tool]:
        return [tool.describe() for tool in tools]

    async def list_tools(
        _: Context, __: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=described())

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if (tool := by_name.get(params.name)) is None:
                raise RequestError(f"There is no such tool. Use one of {', '.join(by_name)}.")
            reply = await tool.call(params.arguments or {}, caller_of(context, settings))
        except RequestError as error:
            return refusal(str(error))
        except StoreError as error:
            return refusal(f"The journal failed: {error}. Retry; if it lasts, tell the user.")
        return success(reply)

    def success(reply: Reply) -> types.CallToolResult:
        """The one place where a reply becomes JSON."""
        whole = reply.as_json()
        sent = fit(type(reply), whole, settings.max_output_chars)
        content = types.TextContent(type="text", text=encode(sent))
        return types.CallToolResult(content=[content], structured_content=sent)

    def refusal(message: str) -> types.CallToolResult:
        text = both_ends(redact(message), settings.max_output_chars)
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], is_error=True
        )

    resources = Resources(services, settings.max_output_chars)
    return Server(
        "AgentNave",
        version=VERSION,
        instructions=instructions(services.policy, settings.guidance),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=resources.list,
        on_list_resource_templates=resources.templates,
        on_read_resource=resources.read,
    )
