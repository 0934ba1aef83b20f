"""Finds how many levels of subagents are above this server.

The marker variable is not enough, because some CLIs start their MCP servers with an emptied
environment.
"""

import os
from collections.abc import Mapping

from agentnave.adapters.posix.keeper import MARKER, TITLE
from agentnave.adapters.posix.keeper.process_table import TableError, open_table
from agentnave.domain.errors import RequestError


def nesting_depth(environ: Mapping[str, str]) -> int:
    """The number of keepers among this process's ancestors; at least 1 if the marker is set.

    Raises `RequestError` if that cannot be known.
    """
    try:
        return max(keepers_above(os.getpid()) or 0, 1 if environ.get(MARKER) else 0)
    except TableError as error:
        raise RequestError(
            f"AgentNave cannot list this machine's processes ({error}), so it could not end a "
            "run's. Retry once; then ask the user to start this server outside any sandbox."
        ) from None


def keepers_above(process: int) -> int | None:
    """None if there is no such process. Raises `TableError`."""
    table = open_table()
    if process <= 0 or (own := table.get(process)) is None:
        return None
    depth, below_was_keeper, pid = 0, False, own.parent
    while pid > 0 and (entry := table.get(pid)):
        arguments = table.arguments(pid)
        is_keeper = arguments[-1:] == [TITLE] and "-I" in arguments
        # On a remote machine, a keeper and its watchdog are one level.
        if is_keeper and not below_was_keeper:
            depth += 1
        pid, below_was_keeper = entry.parent, is_keeper
    return depth
