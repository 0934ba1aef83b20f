"""The SDK's own replies, with no early ones before it, and the file that is made from them."""

import json
import math

import anyio
from mcp.shared.message import SessionMessage
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from agentnave.adapters.mcp.offer import Offer
from agentnave.adapters.mcp.server import build_server
from agentnave.adapters.mcp.transports import messages
from agentnave.commands.serve import container_for, tools_of
from agentnave.domain.overview import Overview
from agentnave.settings import TOOLSETS, Settings
from agentnave.version import VERSION
from tests.support.server import HANDSHAKE, STATELESS

LISTS = ("prompts/list", "resources/templates/list", "tools/list", "resources/list")
CLIENT = {"name": "tests", "version": "1"}
IF_STALE = (
    "After a change to a tool, a provider or the SDK, write early/generated.json anew: "
    "UPDATE_SNAPSHOTS=1 pytest tests/integration/test_public_interface.py"
)


def line_of(request_id, method, params=None):
    message = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
    given = {key: value for key, value in message.items() if value is not None}
    return json.dumps(given).encode() + b"\n"


def opening_lines(version, capabilities=None, client=CLIENT):
    """All that a host may ask before its first turn. Each request's id is its method."""
    capabilities = {} if capabilities is None else capabilities
    if version in MODERN_PROTOCOL_VERSIONS:
        fields = {"protocolVersion": version, "clientCapabilities": capabilities}
        fields |= {} if client is None else {"clientInfo": client}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in fields.items()}
        return [line_of(name, name, {"_meta": meta}) for name in ("server/discover", *LISTS)]
    hello = {"protocolVersion": version, "capabilities": capabilities, "clientInfo": client}
    return [
        line_of("initialize", "initialize", hello),
        line_of(None, "notifications/initialized"),
        *(line_of(name, name) for name in ("ping", *LISTS)),
    ]


def sdk_replies(offer, folder, lines):
    """For each line in turn, the reply of a server in this process, or None if it has none."""

    async def converse(container):
        server = build_server(container.services(), offer, tools_of(container))
        to_server, incoming = anyio.create_memory_object_stream(math.inf)
        outgoing, to_host = anyio.create_memory_object_stream(math.inf)

        async def reply_to(line):
            message = messages.parse(line)
            await to_server.send(SessionMessage(message))
            if hasattr(message, "id"):
                return json.loads(messages.to_bytes((await to_host.receive()).message))
            return None

        async with container.closers(), to_host, anyio.create_task_group() as group, to_server:
            group.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
            return [await reply_to(line) for line in lines]

    return anyio.run(converse, _container(offer.settings, folder))


def generate(folder):
    """The text of `early/generated.json`."""
    everything = Settings(
        toolsets=frozenset(TOOLSETS), state_dir=str(folder / "state"), host_command="true"
    )
    container = _container(everything, folder)
    tools = [tool.describe() for tool in tools_of(container)]
    anyio.run(container.closers().aclose)
    eras = {
        "handshake": _era(folder, HANDSHAKE, HANDSHAKE_PROTOCOL_VERSIONS),
        "stateless": _era(folder, STATELESS, MODERN_PROTOCOL_VERSIONS),
    }
    # A line for each field of a tool keeps the file small, and two people's changes apart.
    fields = (
        ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in tool.items())
        for tool in tools
    )
    listed = ",\n".join(f"{{\n{each}\n}}" for each in fields)
    start = json.dumps(eras, indent=1).removesuffix("\n}").replace(f'"{VERSION}"', '"$VERSION"')
    return f'{start},\n "tools": [\n{listed}\n]}}\n'


def _era(folder, version, versions):
    replies = sdk_replies(Offer(Settings(), Overview()), folder, opening_lines(version))
    filled_in_later = ("instructions", "tools", "protocolVersion")
    results = {
        reply["id"]: {
            key: None if key in filled_in_later else value for key, value in reply["result"].items()
        }
        for reply in filter(None, replies)
    }
    return {"versions": versions, "results": results}


def _container(settings, folder):
    return container_for(settings, {"HOME": str(folder), "PATH": str(folder)})
