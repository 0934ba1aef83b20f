"""Serving MCP until the host leaves or signals. `start_up.py` leads here."""

import gc
from collections.abc import Awaitable, Callable, Mapping, Sequence
from signal import Signals
from typing import TYPE_CHECKING

import anyio

from agentnave.adapters.mcp.core.tools import core_tools
from agentnave.adapters.mcp.offer import Offer
from agentnave.adapters.mcp.sent_replies import SentReplies
from agentnave.adapters.mcp.server import build_server
from agentnave.adapters.mcp.tool import AnyTool
from agentnave.adapters.mcp.transports.stdio import serve_stdio
from agentnave.adapters.mcp.transports.wire import Wire
from agentnave.application.services import Services
from agentnave.commands.until_signal import running_until
from agentnave.container import Container
from agentnave.settings import Settings

if TYPE_CHECKING:
    from agentnave.adapters.stores.sqlite.database import Database

Transport = Callable[[Services, Offer, Sequence[AnyTool]], Awaitable[None]]


def container_for(
    settings: Settings, environ: Mapping[str, str], journal: "Database | None" = None
) -> Container:
    """It takes over `journal`, if that is open already."""
    if journal is None:
        return Container(settings=settings, environ=environ)
    container = Container(settings=settings, environ=environ, journal=journal)
    container.closers().callback(journal.close)
    return container


def on_stdio(wire: Wire) -> Transport:
    sent = SentReplies()
    return lambda services, offer, tools: serve_stdio(
        build_server(services, offer, tools, sent), wire, sent
    )


def serve(
    container: Container, offer: Offer, transport: Transport, stopping: Sequence[Signals]
) -> None:
    async def serve_until_stopped() -> None:
        async with running_until(stopping, container) as (services, group):
            group.start_soon(container.windows().refresh)
            await transport(services, offer, tools_of(container))

    # The imports' objects never die. Sparing the collector them also makes the exit quick.
    gc.freeze()
    gc.enable()
    anyio.run(serve_until_stopped)


def tools_of(container: Container) -> list[AnyTool]:
    services, settings = container.services(), container.settings()
    tools = core_tools(services, settings)
    if pruner := container.pruner():
        from agentnave.adapters.mcp.opt_in.journal import journal_tools

        tools += journal_tools(pruner)
    if team := container.team():
        from agentnave.adapters.mcp.opt_in.team import team_tools

        tools += team_tools(team, services, settings)
    if resolver := container.resolver():
        from agentnave.adapters.mcp.opt_in.workspace import resolve_changes_tool

        tools.append(resolve_changes_tool(resolver))
    if terminal := container.terminal_service():
        from agentnave.adapters.mcp.opt_in.terminal import terminal_tools

        tools += terminal_tools(terminal, services)
        if settings.host_command:
            from agentnave.adapters.mcp.opt_in.restart_host import restart_host_tool

            tools.append(restart_host_tool(container.host_restarter()))
    return tools
