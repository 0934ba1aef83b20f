"""Tells from a command's output what Codex's sandbox stopped."""

import re

from agentnave.adapters.posix.keeper.sandbox.stops import StopWatcher
from agentnave.domain.access import Access
from agentnave.domain.events import CommandStopped
from agentnave.domain.protected_paths import PROTECTED_PATHS
from agentnave.domain.request import Request
from agentnave.domain.sandbox import Stop
from agentnave.domain.text import one_line

_OUTPUT_TAIL_CHARS = 8000
_EVIDENCE_CHARS = 200
# Seatbelt refuses everything so. On Linux it is how Codex refuses a socket, if there is no network.
_NOT_PERMITTED = re.compile(r"(?:: |\] )operation not permitted(?::|,|$)", re.I)
_CERTAIN = re.compile(r"read-only file system|operation not permitted", re.I)


def stops_in(
    output: str, command: str, request: Request, *, has_failed: bool, was_approved: bool = False
) -> list[CommandStopped]:
    confinement, has_network = request.confinement, request.options.network
    output = output[-_OUTPUT_TAIL_CHARS:]
    protected = (*PROTECTED_PATHS, *confinement.off_limits)
    watcher = StopWatcher(protected, confinement.hidden, has_network, is_local=False)
    watcher.feed(output.encode(errors="replace"))
    found: dict[Stop | None, str] = {
        Stop(kind): line for kind, line in watcher.stops(has_failed).items()
    }
    if was_approved or request.access is Access.INHERIT:
        # Such a command may have the network and the hidden paths, and fail for its own reasons.
        found = {stop: line for stop, line in found.items() if _CERTAIN.search(line)}
    if has_failed and not found:
        for line in filter(_NOT_PERMITTED.search, output.splitlines()):
            found[None if has_network else Stop.NETWORK] = one_line(line, _EVIDENCE_CHARS)
    return [CommandStopped(stop, command, line) for stop, line in found.items()]
