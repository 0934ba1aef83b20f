"""Ending a tree: ask, then insist, within two seconds and no slower than needed."""

from __future__ import annotations

import os
import time

from . import strays
from .process_table import Entry
from .signals import KILL, TERM, name_of
from .tree import Tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Pause = Callable[[float], object]
    """Waits at most that many seconds, and should return early when a child exits."""

EOF_SECONDS = 1.0
"""For a CLI to leave once its stdin is closed."""
_CLI_SECONDS = 0.5
"""From SIGTERM, for the CLI to end its tools in its own way."""
_TERM_SECONDS = 0.75
"""From SIGTERM, for everything."""
_KILL_SECONDS = 3.0
"""Only a process that is stuck in the kernel takes this long."""
_MOST_NAMES = 20


def stop(
    tree: Tree, pause: Pause = time.sleep, *, patience: float = 0.0, finished: bool = False
) -> dict[str, object]:
    """End every process, and return the fields of an `Exit`.

    The CLI first has `patience` seconds to leave. `finished` says that its work is done, which
    makes it worth a look for strays before the first signal.
    """
    _wait(lambda: not tree.cli_is_running(), pause, time.monotonic() + patience, polling=False)
    left_by_itself = not tree.cli_is_running()
    asked_at = time.monotonic()
    named: list[Entry] = []
    if not left_by_itself:
        # With no subreaper, this is the last chance to see who descends from the CLI.
        if finished or not tree.adopting:
            named = strays.orphans(tree, tree.members())
        tree.signal_group(TERM)
        _wait(lambda: not tree.cli_is_running(), pause, asked_at + _CLI_SECONDS, polling=False)

    survivors: list[Entry] = []
    if not tree.is_empty():
        members = tree.members()
        if not tree.cli_is_running():
            exited = left_by_itself and tree.status is not None and os.WIFEXITED(tree.status)
            named += strays.outliving(tree, members, left_by_itself=exited)
        for entry in members:
            # To some programs a second SIGTERM means "skip the clean-up".
            if left_by_itself or entry.group != tree.cli:
                tree.signal(entry, TERM)
        if not _wait(tree.is_empty, pause, asked_at + _TERM_SECONDS, polling=not tree.adopting):
            survivors = _kill(tree, pause)

    alive = {entry.pid for entry in survivors}
    return {
        **_ending(tree.status),
        "leftovers": _names([entry for entry in named if entry.pid not in alive]),
        "survivors": _names(survivors),
    }


def _kill(tree: Tree, pause: Pause) -> list[Entry]:
    """Kill in rounds, since a process may fork between the look and the signal."""
    deadline = time.monotonic() + _KILL_SECONDS
    tree.signal_group(KILL)
    while not tree.is_empty():
        members = tree.members()
        permitted = [tree.signal(entry, KILL) for entry in members]
        if (members and not any(permitted)) or time.monotonic() > deadline:
            return tree.members()
        _wait(tree.is_empty, pause, time.monotonic() + 0.02, polling=not tree.adopting)
    return []


def _wait(is_done: Callable[[], bool], pause: Pause, deadline: float, *, polling: bool) -> bool:
    """`polling` is for processes that are not our children, whose end wakes nobody."""
    step = 0.002 if polling else 0.05
    while not is_done():
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            return False
        pause(min(step, remaining))
        step = min(step * 2, 0.05)
    return True


def _ending(status: int | None) -> dict[str, object]:
    if status is None:
        return {}
    if os.WIFSIGNALED(status):
        return {"signal": name_of(os.WTERMSIG(status))}
    return {"code": os.WEXITSTATUS(status)}


def _names(entries: list[Entry]) -> tuple[str, ...]:
    names = list({entry.pid: str(entry) for entry in entries}.values())
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES:] = [f"{len(names) - _MOST_NAMES} more"]
    return tuple(names)
