"""Asking an agent about itself, with no model turn."""

import re
from collections.abc import Callable, Sequence

from agentnave.adapters.providers.acp.conversation import HELLO
from agentnave.adapters.providers.acp.steps import Call
from agentnave.adapters.providers.wire import JsonObject, encode_line, parse_objects
from agentnave.application.ports.driver import Probe, ProbeOutput
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.provider import Findings

_VERSION = re.compile(r"\d{1,9}\.\d{1,9}\.\d{1,9}")


def version_probe() -> Probe:
    def parse(output: ProbeOutput) -> Findings:
        found = _VERSION.search(output.stdout)
        return Findings(version=found[0] if found else None)

    return Probe(LaunchSpec(("--version",)), parse)


def handshake_probe(
    spec: LaunchSpec, read: Callable[[Sequence[JsonObject]], Findings], *more: Call
) -> Probe:
    """`read` gets the whole reply to `initialize` and to each further call; `{}` if none came."""
    calls = dict(enumerate((Call("initialize", HELLO), *more), start=1))

    def replies(stdout: str) -> list[JsonObject]:
        heard = [message for message in parse_objects(stdout) if "method" not in message]
        return [next((m for m in heard if m.get("id") == number), JsonObject()) for number in calls]

    return Probe(
        spec,
        lambda output: read(replies(output.stdout)),
        stdin=b"".join(
            encode_line({"jsonrpc": "2.0", "id": n, "method": call.method, "params": call.params})
            for n, call in calls.items()
        ),
        is_complete=lambda stdout: all(replies(stdout)),
    )
