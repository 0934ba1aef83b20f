"""Tells the background processes that an agent left from the CLI's own helpers.

Both kinds are ended, but only the first kind gets a warning. So a mistake here costs no more than a
wrong or missing warning.
"""

from __future__ import annotations

import os

from .process_table import ProcessInfo
from .tree import ProcessTree


def orphans(tree: ProcessTree, members: list[ProcessInfo]) -> list[ProcessInfo]:
    """The leftovers while the CLI still runs: processes whose parent has exited."""
    return [entry for entry in _roots(tree, members) if not _is_helper(tree, entry)]


def outliving(
    tree: ProcessTree, members: list[ProcessInfo], *, left_by_itself: bool
) -> list[ProcessInfo]:
    """The leftovers after the CLI has exited: the root of each remaining tree, except helpers."""
    session = os.getsid(0)
    found: list[ProcessInfo] = []
    for entry in _roots(tree, members):
        is_helper = _is_helper(tree, entry)
        # A killed CLI leaves its own children in its session, so be stricter about those.
        if (entry.session != session and not is_helper) or (left_by_itself and is_helper is False):
            found.append(entry)
    return found


def _roots(tree: ProcessTree, members: list[ProcessInfo]) -> list[ProcessInfo]:
    pids = {entry.pid for entry in members}
    return [entry for entry in members if entry.parent not in pids and entry.pid != tree.cli]


def _is_helper(tree: ProcessTree, entry: ProcessInfo) -> bool | None:
    """Whether its output goes to a pipe that the CLI reads. None if that is unknown."""
    stdin, stdout = (tree.table.descriptor(entry.pid, fd) for fd in (0, 1))
    if stdin is None or stdout is None:
        return None
    reads, writes = (
        name.startswith(("pipe:", "socket:")) and name not in tree.cli_pipes
        for name in (stdin, stdout)
    )
    # An MCP or language server.
    if (reads and writes) or _has_moved_its_pipes(tree, entry.pid):
        return True
    # A foreground step of a shell that the CLI cut short, such as the one that it runs at
    # start-up to take a snapshot of the user's profile.
    return writes and entry.session != entry.pid and not tree.table.is_shell_job(entry.pid)


def _has_moved_its_pipes(tree: ProcessTree, pid: int) -> bool:
    """A server of MCP's Python SDK, such as this one, copies its two pipes to free descriptors.

    It then reads /dev/null and prints to stderr, as a shell's job often does.
    """
    stdin, stdout, stderr, *others = (tree.table.descriptor(pid, fd) or "" for fd in range(16))
    if stdin != os.devnull or stdout != stderr or tree.table.is_shell_job(pid):
        return False
    pipes = {name for name in others if name.startswith("pipe:") and others.count(name) == 1}
    return len(pipes - {*tree.cli_pipes}) >= 2
