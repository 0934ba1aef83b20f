"""Ends a run's processes: SIGTERM first and then SIGKILL, within two seconds."""

from __future__ import annotations

import os
import time

from . import leftovers
from .process_table import ProcessInfo
from .signals import KILL, TERM, name_of
from .tree import ProcessTree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Pause = Callable[[float], object]
    """Waits at most that many seconds, and should return early when a child exits."""

EOF_SECONDS = 1.0
"""How long a CLI gets to exit after its stdin is closed."""
_CLI_SECONDS = 0.5
"""How long the CLI gets after SIGTERM to end its own tools, before we signal them."""
_TERM_SECONDS = 0.75
"""The time from the first SIGTERM to SIGKILL."""
_KILL_SECONDS = 3.0
"""Only a process that is stuck in the kernel takes this long."""
_MOST_NAMES = 20


def stop(
    tree: ProcessTree,
    pause: Pause = time.sleep,
    *,
    grace_seconds: float = 0.0,
    finished: bool = False,
) -> dict[str, object]:
    """End every process, and return the fields of an `Exit`.

    The CLI first gets `grace_seconds` to exit by itself. `finished` means that it has done its
    work. In that case the background processes that it left are noted before the first signal.
    """
    _wait(lambda: not tree.cli_is_running(), pause, time.monotonic() + grace_seconds, polling=False)
    left_by_itself = not tree.cli_is_running()
    named: list[ProcessInfo] = []
    # With no subreaper, this is the last chance to see who descends from the CLI.
    if not left_by_itself and (finished or not tree.is_subreaper):
        named = leftovers.orphans(tree, tree.members(by_marker=finished))
    asked_at = time.monotonic()
    if not left_by_itself:
        tree.signal_group(TERM)
        _wait(lambda: not tree.cli_is_running(), pause, asked_at + _CLI_SECONDS, polling=False)

    survivors: list[ProcessInfo] = []
    if not tree.is_empty():
        members = tree.members()
        if not tree.cli_is_running():
            exited = left_by_itself and tree.status is not None and os.WIFEXITED(tree.status)
            named += leftovers.outliving(tree, members, left_by_itself=exited)
        group_was_told = not left_by_itself or tree.signal_group(TERM)
        for entry in members:
            # To some programs a second SIGTERM means "skip the clean-up".
            if not group_was_told or entry.group != tree.cli:
                tree.signal(entry, TERM)
        # A slow look must not use up the time that they get.
        kill_at = max(asked_at + _TERM_SECONDS, time.monotonic() + _TERM_SECONDS - _CLI_SECONDS)
        if not _wait(tree.is_empty, pause, kill_at, polling=not tree.is_subreaper):
            survivors = _kill(tree, pause)

    alive = {entry.pid for entry in survivors}
    report: dict[str, object] = {
        **_exit_fields(tree.status),
        "leftovers": _names([entry for entry in named if entry.pid not in alive]),
        "survivors": _names(survivors),
    }
    # Left out when empty, since a server of an earlier release may read a window's report.
    if doubts := _doubts(tree):
        report["doubts"] = doubts
    return report


def _doubts(tree: ProcessTree) -> tuple[str, ...]:
    doubtful = None if tree.problem else tree.doubtful()
    if doubtful is None:
        why = tree.problem or "this system hides where some came from"
        return (f"Some of the run's processes may still be running ({why}); tell the user.",)
    if doubtful:
        names = ", ".join(_names(doubtful))
        return (f"Left running, as they may not be this run's; tell the user: {names}.",)
    return ()


def _kill(tree: ProcessTree, pause: Pause) -> list[ProcessInfo]:
    """Kill repeatedly, since a process may fork before its signal arrives. Return the survivors."""
    deadline = time.monotonic() + _KILL_SECONDS
    tree.signal_group(KILL)
    while not tree.is_empty():
        members = tree.members()
        is_late = time.monotonic() > deadline
        permitted = [tree.signal(entry, KILL) for entry in members]
        if (members and not any(permitted)) or is_late:
            return tree.members()
        if _wait(tree.is_empty, pause, time.monotonic() + 0.02, polling=not tree.is_subreaper):
            break
    return []


def _wait(is_done: Callable[[], bool], pause: Pause, deadline: float, *, polling: bool) -> bool:
    """Wait until `is_done` or the deadline, and return whether it is done.

    `polling` checks more often. It is for processes that are not our children, whose exit sends no
    signal.
    """
    step = 0.002 if polling else 0.05
    while not is_done():
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            return False
        pause(min(step, remaining))
        step = min(step * 2, 0.05)
    return True


def _exit_fields(status: int | None) -> dict[str, object]:
    if status is None:
        return {}
    if os.WIFSIGNALED(status):
        return {"signal": name_of(os.WTERMSIG(status))}
    return {"code": os.WEXITSTATUS(status)}


def _names(entries: list[ProcessInfo]) -> tuple[str, ...]:
    names = list({entry.pid: str(entry) for entry in entries}.values())
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES:] = [f"{len(names) - _MOST_NAMES} more"]
    return tuple(names)
