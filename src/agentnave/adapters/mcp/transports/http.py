"""Serves Streamable HTTP. A request passes `Gate`, then `BodyCheck`, then the SDK's transport."""

import asyncio
import ipaddress
import logging
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import anyio
import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from agentnave.adapters.mcp.server import build_server
from agentnave.adapters.mcp.tool import AnyTool
from agentnave.adapters.mcp.transports.http_body import BodyCheck
from agentnave.adapters.mcp.transports.http_gate import PATH, Gate
from agentnave.application.services import Services
from agentnave.domain import limits
from agentnave.settings import PREFIX, Settings, SettingsError

logger = logging.getLogger(__name__)

_SHORTEST_SAFE_TOKEN = 16
_HANG_UP_SECONDS = 0.3


class HttpTransport:
    """Serves on one port. It binds at once, so a port in use stops start-up like a bad setting."""

    def __init__(self, host: str, port: int, token: str) -> None:
        self._host = host
        self._token = token
        self._listener = _listen(host, port)

    async def serve(self, services: Services, settings: Settings, tools: Sequence[AnyTool]) -> None:
        """Serves until it is cancelled."""
        address, port = self._listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        server = build_server(services, settings, tools)
        sessions = _Sessions(server, max_request_body_size=limits.REQUEST_BYTES)
        app = BodyCheck(sessions.handle_request)
        gate = Gate(app, self._token, self._host, is_wildcard=bound.is_unspecified)
        web = _WebServer(gate)
        if len(self._token) < _SHORTEST_SAFE_TOKEN:
            logger.warning("%sHTTP_TOKEN is short enough to guess.", PREFIX)
        if not bound.is_loopback:
            logger.warning("Other machines can reach this port, and nothing on it is encrypted.")
        async with sessions.run():
            sys.stderr.write(f"agentnave: serving http://{_authority(address, port)}{PATH}\n")
            try:
                await web.serve([self._listener])
            finally:
                with anyio.CancelScope(shield=True):
                    await sessions.end_all()
                    await web.hang_up()


class _Sessions(StreamableHTTPSessionManager):
    async def end_all(self) -> None:
        """Ends every session at once.

        Without this, the SDK spends up to a second on each open call before any run is stopped.
        """
        for session in tuple(self._server_instances.values()):
            await session.terminate()


class _WebServer(uvicorn.Server):
    def __init__(self, app: Gate) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
            )
        )

    def capture_signals(self) -> AbstractContextManager[None]:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Leaves signals to us. uvicorn would wait for every open call before we stopped a run."""
        return nullcontext()

    async def hang_up(self) -> None:
        """Stops listening and drops every connection."""
        for listener in self.servers if self.started else ():
            listener.close()
        for connection in tuple(self.server_state.connections):
            connection.transport.abort()
        if calls := self.server_state.tasks:
            await asyncio.wait(calls, timeout=_HANG_UP_SECONDS)


def _listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # IPv4 first: for "localhost", that is the address which every client tries.
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        why = os.strerror(number) if number > 0 else "unknown host"
        raise SettingsError(
            f"Cannot listen on {_authority(host, port)} ({why}); change {PREFIX}HTTP."
        ) from None
    # Connections inherit this. Without it, a reply's second write waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
