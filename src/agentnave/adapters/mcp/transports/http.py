"""Serves Streamable HTTP. A request passes `Gate`, then `BodyCheck`, then the SDK's transport."""

import ipaddress
import logging
import sys
from collections.abc import Sequence

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from agentnave.adapters.http.server import WebServer, authority, listen
from agentnave.adapters.mcp.offer import Offer
from agentnave.adapters.mcp.server import build_server
from agentnave.adapters.mcp.tool import AnyTool
from agentnave.adapters.mcp.transports.http_body import BodyCheck
from agentnave.adapters.mcp.transports.http_gate import PATH, Gate
from agentnave.application.services import Services
from agentnave.domain import limits
from agentnave.settings import PREFIX

logger = logging.getLogger(__name__)

_SHORTEST_SAFE_TOKEN = 16


class HttpTransport:
    """Serves on one port. It binds at once, so a port in use stops start-up like a bad setting."""

    def __init__(self, host: str, port: int, token: str) -> None:
        self._host = host
        self._token = token
        self._listener = listen(host, port, f"{PREFIX}HTTP")

    async def serve(self, services: Services, offer: Offer, tools: Sequence[AnyTool]) -> None:
        """Serves until it is cancelled."""
        address, port = self._listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        server = build_server(services, offer, tools)
        sessions = _Sessions(server, max_request_body_size=limits.REQUEST_BYTES)
        app = BodyCheck(sessions.handle_request)
        gate = Gate(app, self._token, self._host, is_wildcard=bound.is_unspecified)
        web = WebServer(gate)
        if len(self._token) < _SHORTEST_SAFE_TOKEN:
            logger.warning("%sHTTP_TOKEN is short enough to guess.", PREFIX)
        if not bound.is_loopback:
            logger.warning("Other machines can reach this port, and nothing on it is encrypted.")
        async with sessions.run():
            sys.stderr.write(f"agentnave: serving http://{authority(address, port)}{PATH}\n")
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
