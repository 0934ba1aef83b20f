"""Cursors for lists of runs.

A cursor names a position, so it stays valid if that run is deleted.
"""

import re
from collections.abc import Sequence

from agentnave.application.ports.store import RunPage
from agentnave.domain.errors import RequestError
from agentnave.domain.record import RunSummary

_TOP = 2**62


def position_of(cursor: str | None) -> int:
    """The position below which the page starts."""
    if cursor is None:
        return _TOP
    if match := re.fullmatch(r"before-([0-9]{1,18})", cursor):
        return int(match[1])
    raise RequestError(
        f"Unknown cursor {cursor[:80]!r}. Pass next_cursor from list_agents, or leave it out."
    )


def page_of(rows: Sequence[tuple[int, RunSummary]], limit: int) -> RunPage:
    """`rows` holds positions and runs, one more than `limit` if there is another page."""
    cursor = f"before-{rows[limit - 1][0]}" if len(rows) > limit else None
    return RunPage([run for _, run in rows[:limit]], cursor)
