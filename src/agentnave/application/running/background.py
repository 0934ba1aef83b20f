"""The task group that lives as long as the server, and owns all work that outlasts a call."""

import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

from agentnave.domain.errors import RequestError

T = TypeVar("T")

logger = logging.getLogger(__name__)


async def shielded(work: Awaitable[T]) -> T:
    """Await `work` to its end, even if the caller is cancelled meanwhile."""
    with anyio.CancelScope(shield=True):
        return await work
    raise AssertionError("nothing cancels this scope")


async def _run_alone(work: Callable[[], Awaitable[None]]) -> None:
    """Logs what the task raises.

    An exception that left it would cancel the group, and with it the server.
    """
    try:
        await shielded(work())
    except Exception:
        logger.exception("A background task failed")


class Background:
    """Runs tasks for the life of the server.

    They own processes, so they are told to stop and are never cancelled.
    """

    def __init__(self) -> None:
        self._group: TaskGroup | None = None
        self._stoppers: list[Callable[[], None]] = []

    @property
    def is_open(self) -> bool:
        return self._group is not None

    def on_shutdown(self, stop: Callable[[], None]) -> None:
        self._stoppers.append(stop)

    def spawn(self, work: Callable[[], Awaitable[None]]) -> None:
        if self._group is None:
            raise RequestError("AgentNave is not running, so nothing was started.")
        self._group.start_soon(_run_alone, work)

    @asynccontextmanager
    async def running(self) -> AsyncGenerator[None]:
        """The block in which tasks can run. Leaving it stops every task, and waits for each."""
        escaped: BaseException | None = None
        async with anyio.create_task_group() as self._group:
            try:
                yield
            except BaseException as error:
                # Raised in here, it would reach the caller inside an exception group.
                escaped = error
            self._group = None
            for stop in self._stoppers:
                stop()
        if escaped:
            raise escaped
