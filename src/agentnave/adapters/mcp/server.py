"""Puts the tools and resources on the SDK's low-level server, which lets us word every error."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.server import Server

from agentnave.adapters.mcp.callers import TASKS_EXTENSION, Caller, Context, caller_of
from agentnave.adapters.mcp.errors import MissingResource, UndeclaredExtension, code_of, explain
from agentnave.adapters.mcp.fitting import fit
from agentnave.adapters.mcp.hidden import hidden_tools, how_to_have
from agentnave.adapters.mcp.offer import Offer
from agentnave.adapters.mcp.prompts import get_prompt, list_prompts
from agentnave.adapters.mcp.reply import Json, Reply, encode
from agentnave.adapters.mcp.resources import Resources
from agentnave.adapters.mcp.sent_replies import SentReplies
from agentnave.adapters.mcp.shortening import both_ends
from agentnave.adapters.mcp.tool import AnyTool
from agentnave.adapters.mcp.waiting.calls import WaitsInCalls
from agentnave.adapters.mcp.waiting.tasks import TaskParams, Tasks
from agentnave.adapters.mcp.waiting.wait import Wait
from agentnave.application.services import Services
from agentnave.domain.errors import RequestError
from agentnave.version import VERSION

Params = TypeVar("Params")
Answer = TypeVar("Answer")


def build_server(
    services: Services,
    offer: Offer,
    tools: Sequence[AnyTool],
    sent_replies: SentReplies | None = None,
) -> Server[Any]:
    by_name = {tool.name: tool for tool in tools}
    settings = offer.settings
    room = settings.max_output_chars

    def success(reply: Reply) -> types.CallToolResult:
        """The one place where a reply becomes JSON. It is masked before it is cut to size."""
        whole = services.redactor.mask_data(reply.as_json())
        sent = fit(type(reply), whole, room)
        text = encode(sent)
        if (valid := _valid_unicode(text)) != text:
            sent, text = json.loads(valid), valid
        content = types.TextContent(type="text", text=text)
        return types.CallToolResult(content=[content], structured_content=sent)

    def refusal(message: str) -> str:
        """The one place where an error's text is made ready to send. It may quote an argument."""
        return _valid_unicode(both_ends(services.redactor.mask_known(message), room))

    def result_of(outcome: Reply | Exception) -> types.CallToolResult:
        if isinstance(outcome, Reply):
            return success(outcome)
        content = types.TextContent(type="text", text=refusal(explain(outcome)))
        return types.CallToolResult(content=[content], is_error=True)

    waits, tasks = WaitsInCalls(services), Tasks(services, result_of)

    async def outcome_of(
        tool: AnyTool, params: types.CallToolRequestParams, caller: Caller, context: Context
    ) -> Reply | types.InputRequiredResult | Json:
        if params.request_state is not None:
            return await waits.resume(params, caller, context)
        hidden = offer.hidden_arguments(tool.name)
        outcome: Reply | Wait[Reply] = await tool.call(params.arguments or {}, caller, hidden)
        if isinstance(outcome, Reply):
            return outcome
        if outcome.background and caller.takes_tasks and outcome.invocation_ids:
            return await tasks.create(outcome, caller)
        return await waits.begin(outcome, caller, context)

    async def list_tools(
        _: Context, __: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        offered = offer.tools(tool.describe() for tool in tools)
        return types.ListToolsResult.model_validate({"tools": offered})

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Any:
        """The SDK passes a task on, though its types know only the other two kinds of result."""
        if (tool := by_name.get(params.name)) is None:
            # The specification makes this a protocol error, and not a tool's result.
            remedy = how_to_have([params.name], hidden_tools(settings))
            raise RequestError(f"There is no such tool. Use one of {', '.join(by_name)}{remedy}.")
        try:
            caller = caller_of(context, settings, sent_replies)
            with services.waker.during_call(caller.client):
                outcome = await outcome_of(tool, params, caller, context)
            return success(outcome) if isinstance(outcome, Reply) else outcome
        except Exception as error:
            return result_of(error)

    def with_protocol_errors(
        handler: Callable[[Context, Params], Awaitable[Answer]],
    ) -> Callable[[Context, Params], Awaitable[Answer]]:
        """Wraps a handler so that whatever it raises is sent as a JSON-RPC error."""

        async def handle(context: Context, params: Params) -> Answer:
            try:
                return await handler(context, params)
            except Exception as error:
                code = code_of(error, context.protocol_version)
                data = error.data if isinstance(error, UndeclaredExtension) else None
                if isinstance(error, MissingResource):
                    data = {"uri": refusal(error.uri)}
                raise MCPError(code, refusal(explain(error)), data) from None

        return handle

    resources = Resources(services, room)
    server = Server(
        "AgentNave",
        version=VERSION,
        instructions=offer.instructions,
        on_list_tools=list_tools,
        on_call_tool=with_protocol_errors(call_tool),
        on_list_resources=with_protocol_errors(resources.list),
        on_list_resource_templates=resources.templates,
        on_read_resource=with_protocol_errors(resources.read),
        on_list_prompts=list_prompts,
        on_get_prompt=with_protocol_errors(get_prompt),
    )
    server.extensions[TASKS_EXTENSION] = {}
    for name, handler in {"get": tasks.get, "update": tasks.update, "cancel": tasks.cancel}.items():
        server.add_request_handler(f"tasks/{name}", TaskParams, with_protocol_errors(handler))
    # The SDK's one default middleware opens an OpenTelemetry span for each request. AgentNave
    # configures no tracer, so that would cost time and record nothing.
    server.middleware.clear()
    return server


def _valid_unicode(text: str) -> str:
    """Replaces halves of surrogate pairs. They cannot be sent, and trying would end the server."""
    return text.encode(errors="replace").decode()
