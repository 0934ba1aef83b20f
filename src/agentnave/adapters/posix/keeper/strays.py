"""Telling the background processes that an agent left from its CLI's own helpers.

Both are ended. Only the first are worth a warning, so a mistake here costs no more than that.
"""

from __future__ import annotations

import os

from .process_table import Entry
from .tree import Tree


def orphans(tree: Tree, members: list[Entry]) -> list[Entry]:
    """While the CLI runs: the processes whose parent has left them."""
    pids = {entry.pid for entry in members}
    return [entry for entry in members if entry.parent not in pids and entry.pid != tree.cli]


def outliving(tree: Tree, members: list[Entry], *, left_by_itself: bool) -> list[Entry]:
    """Once the CLI has gone: the heads of what remains, but for its helpers."""
    session = os.getsid(0)
    return [
        entry
        for entry in orphans(tree, members)
        if entry.session != session or (left_by_itself and not _serves_the_cli(tree, entry))
    ]


def _serves_the_cli(tree: Tree, entry: Entry) -> bool:
    """A helper such as an MCP server takes its orders on stdin."""
    stdin = tree.table.stdin_of(entry.pid)
    return stdin is None or (stdin.startswith(("pipe:", "socket:")) and stdin != tree.cli_stdin)
