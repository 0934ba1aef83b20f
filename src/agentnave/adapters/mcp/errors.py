"""Turns an exception into the message, and the JSON-RPC code, that a client gets."""

import logging

from mcp import types
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from agentnave.adapters.posix.installation import restart_advice
from agentnave.application.ports.store import StoreError
from agentnave.domain.errors import RequestError

logger = logging.getLogger(__name__)

# The revisions up to 2025-11-25 give a missing resource this code. Later ones forbid it.
_RESOURCE_NOT_FOUND = -32002


class MissingResource(RequestError):
    def __init__(self, message: str, uri: str) -> None:
        super().__init__(message)
        self.uri = uri


class UndeclaredExtension(RequestError):
    def __init__(self, extension: str) -> None:
        super().__init__(f"Use protocol 2026-07-28, and declare {extension} in clientCapabilities.")
        self.data: dict[str, object] = {"requiredCapabilities": {"extensions": {extension: {}}}}


def explain(error: Exception) -> str:
    """What went wrong and what to do next. An unexpected exception is also logged."""
    if isinstance(error, RequestError):
        return str(error)
    if isinstance(error, StoreError):
        return error.for_manager
    logger.error("A request failed unexpectedly.", exc_info=error)
    # The exception's own text is left out: it could be long, or quote a secret.
    return restart_advice() or (
        f"AgentNave failed unexpectedly ({type(error).__name__}). The call may have taken effect, "
        "so check list_agents before you retry. If it lasts, tell the user; the server's stderr "
        "has the details."
    )


def code_of(error: Exception, protocol_version: str) -> int:
    """The JSON-RPC code that this revision of the specification gives to the error."""
    has_handshake = protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
    if isinstance(error, MissingResource) and has_handshake:
        return _RESOURCE_NOT_FOUND
    if isinstance(error, UndeclaredExtension):
        return types.METHOD_NOT_FOUND if has_handshake else types.MISSING_REQUIRED_CLIENT_CAPABILITY
    return types.INVALID_PARAMS if isinstance(error, RequestError) else types.INTERNAL_ERROR
