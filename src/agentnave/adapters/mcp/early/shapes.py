"""Tells whether the SDK is sure to accept a request's parameters.

These shapes are narrower than the protocol. One that is too narrow only makes a reply late.
"""

from collections.abc import Callable, Mapping
from typing import cast

Shape = Callable[[object], bool]

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


def _exactly(*kinds: type) -> Shape:
    return lambda value: type(value) in kinds


def _list_of(item: Shape) -> Shape:
    return lambda value: isinstance(value, list) and all(map(item, cast("list[object]", value)))


def _object(
    required: Mapping[str, Shape] | None = None,
    /,
    *,
    others: Shape = lambda _: False,
    **optional: Shape,
) -> Shape:
    shapes = {**(required or {}), **optional}

    def fits(value: object) -> bool:
        if not isinstance(value, dict):
            return False
        fields = cast("dict[str, object]", value)
        return all(key in fields for key in required or ()) and all(
            shapes.get(key, others)(item) for key, item in fields.items()
        )

    return fits


def _only_objects(value: object) -> bool:
    return _object(others=_only_objects)(value)


_TEXT, _ID = _exactly(str), _exactly(str, int)
_ICON = _object(
    {"src": _TEXT},
    mimeType=_TEXT,
    sizes=_list_of(_TEXT),
    theme=lambda value: value in ("light", "dark"),
)
_CLIENT = _object(
    {"name": _TEXT, "version": _TEXT},
    title=_TEXT,
    description=_TEXT,
    websiteUrl=_TEXT,
    icons=_list_of(_ICON),
)
_NAMED_OPTIONS = _object(others=_exactly(dict))
_CAPABILITIES = _object(
    roots=_object(listChanged=_exactly(bool)),
    elicitation=_NAMED_OPTIONS,
    sampling=_NAMED_OPTIONS,
    experimental=_NAMED_OPTIONS,
    extensions=_NAMED_OPTIONS,
    tasks=_only_objects,
)
_META = _object(progressToken=_ID)
_ENVELOPE = _object(
    {VERSION_KEY: _TEXT, "io.modelcontextprotocol/clientCapabilities": _CAPABILITIES},
    progressToken=_ID,
    **{"io.modelcontextprotocol/clientInfo": _CLIENT},
)

is_request = _object(
    {"jsonrpc": lambda value: value == "2.0", "id": _ID, "method": _TEXT}, params=_exactly(dict)
)
is_notification = _object({"jsonrpc": _TEXT, "method": _TEXT}, params=_exactly(dict))
is_handshake = _object(
    {"protocolVersion": _TEXT, "capabilities": _CAPABILITIES, "clientInfo": _CLIENT}, _meta=_META
)
is_plain = _object(_meta=_META)
"""For a request without arguments, after a handshake."""
is_stateless = _object({"_meta": _ENVELOPE})
"""For a request without arguments, in a protocol that has no handshake."""
