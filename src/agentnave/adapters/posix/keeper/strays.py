"""Telling the background processes that an agent left from its CLI's own helpers.

Both are ended. Only the first are worth a warning, so a mistake here costs no more than that.
"""

from __future__ import annotations

import os

from .process_table import Entry
from .tree import Tree


def orphans(tree: Tree, members: list[Entry]) -> list[Entry]:
    """While the CLI runs: the processes whose parent has left them."""
    return [entry for entry in _heads(tree, members) if not _is_helper(tree, entry)]


def outliving(tree: Tree, members: list[Entry], *, left_by_itself: bool) -> list[Entry]:
    """Once the CLI has gone: the heads of what remains, but for its helpers."""
    session = os.getsid(0)
    found: list[Entry] = []
    for entry in _heads(tree, members):
        is_helper = _is_helper(tree, entry)
        # In the CLI's session, it takes proof: a CLI that was killed leaves parts of itself.
        if (entry.session != session and not is_helper) or (left_by_itself and is_helper is False):
            found.append(entry)
    return found


def _heads(tree: Tree, members: list[Entry]) -> list[Entry]:
    pids = {entry.pid for entry in members}
    return [entry for entry in members if entry.parent not in pids and entry.pid != tree.cli]


def _is_helper(tree: Tree, entry: Entry) -> bool | None:
    """Whether the CLI was listening to it. None if that cannot be told."""
    stdin, stdout = (tree.table.descriptor(entry.pid, fd) for fd in (0, 1))
    if stdin is None or stdout is None:
        return None
    reads, writes = (
        name.startswith(("pipe:", "socket:")) and name not in tree.cli_pipes
        for name in (stdin, stdout)
    )
    if reads and writes:  # An MCP or language server.
        return True
    # A foreground step of a shell that the CLI cut short, such as the one that it runs at
    # start-up to take a snapshot of the user's profile.
    return writes and entry.session != entry.pid and not tree.table.is_shell_job(entry.pid)
