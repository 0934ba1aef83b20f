"""The early replies of one connection. It does no I/O but to read `generated.json`.

That file has the SDK's own results, and the tools as their models describe them. CONTRIBUTING.md
says how to write it anew.
"""

import json
import os
from typing import NoReturn

from agentnave.adapters.mcp.early import shapes
from agentnave.adapters.mcp.offer import Json, Offer
from agentnave.version import VERSION

GENERATED = os.path.join(os.path.dirname(__file__), "generated.json")

# The SDK's parser refuses what is nested deeper than 200 levels.
_MOST_BRACKETS = 100


class EarlyReplies:
    def __init__(self, offer: Offer) -> None:
        self._offer = offer
        with open(GENERATED, encoding="utf-8") as file:
            self._generated: Json = json.loads(file.read().replace("$VERSION", VERSION))
        self._has_handshake = False
        self.opening: bytes | None = None
        """The first request, if it was answered. It fixes the protocol, so the SDK must see it."""

    def answer(self, line: bytes) -> bytes | None:
        """The reply's line. None means that this message and all later ones must wait for the SDK.

        A notification gives `b""`. It waits too, but has no reply that could be overtaken.
        """
        message = _parse(line)
        if self.opening and shapes.is_notification(message):
            return b""
        if not shapes.is_request(message):
            return None
        method, params = message["method"], message.get("params", {})
        if (result := self._recorded(method, params)) is None:
            return None
        if method == "resources/list" and self._may_have_runs():
            return None
        if method == "tools/list":
            result = result | {"tools": self._offer.tools(self._generated["tools"])}
        elif "instructions" in result:
            result = result | {"instructions": self._offer.instructions}
        if not self.opening:
            self.opening, self._has_handshake = line, method == "initialize"
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        return json.dumps(reply, separators=(",", ":")).encode() + b"\n"

    def _recorded(self, method: str, params: Json) -> Json | None:
        handshake, stateless = self._generated["handshake"], self._generated["stateless"]
        if method == "initialize":
            if self.opening or not shapes.is_handshake(params):
                return None
            # A newer SDK may know a version that this file does not.
            if (version := params["protocolVersion"]) not in handshake["versions"]:
                return None
            return handshake["results"][method] | {"protocolVersion": version}
        if self._has_handshake:
            return handshake["results"].get(method) if shapes.is_plain(params) else None
        if shapes.is_stateless(params):
            is_known = params["_meta"][shapes.VERSION_KEY] in stateless["versions"]
            return stateless["results"].get(method) if is_known else None
        return None

    def _may_have_runs(self) -> bool:
        """A journal and terminal windows keep runs from one server to the next."""
        settings = self._offer.settings
        return settings.state_dir is not None or "terminal" in settings.toolsets


def _parse(line: bytes) -> Json:
    """Empty unless the line is an object that the SDK's stricter parser would read the same."""
    # Python's parser also takes half of a surrogate pair.
    if b"\\ud" in line.lower() or line.count(b"{") + line.count(b"[") > _MOST_BRACKETS:
        return {}
    try:
        return {**json.loads(line.decode(), parse_constant=_refuse)}
    except (ValueError, TypeError):
        return {}


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
