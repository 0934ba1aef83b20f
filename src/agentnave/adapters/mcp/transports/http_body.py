"""Reads an HTTP request's body up to the limit, and refuses one that is no valid message.

The SDK would refuse these too, but without saying what to do next.
"""

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentnave.adapters.mcp.transports import messages
from agentnave.domain import limits


class BodyCheck:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        try:
            body = await _read_within_limit(Request(scope, receive))
            if body is None:
                return await _refusal(413, messages.too_large(b"", b""))(scope, receive, send)
            messages.parse(body)
        except ClientDisconnect:
            return await Response(status_code=400)(scope, receive, send)
        except messages.BadMessage as error:
            return await _refusal(400, error)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]
        del body  # A wait can keep this call open for an hour, and the body may be large.

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send)


async def _read_within_limit(request: Request) -> bytearray | None:
    """The body, or None as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > limits.REQUEST_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        if len(body) + len(chunk) > limits.REQUEST_BYTES:
            return None
        body += chunk
    return body


def _refusal(status: int, error: messages.BadMessage) -> Response:
    return Response(messages.to_bytes(error.response), status, media_type="application/json")
