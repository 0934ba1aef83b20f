"""Restarting this server's host with the operator's command. AgentNave itself ends no host.

A restart is due from the call until the command has ended. No run can start in that time, since
the restart would end it.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import anyio

from agentnave.application.ports.clock import Clock, move_on_after, pause
from agentnave.application.ports.host_command import HostCommand
from agentnave.application.running.background import Background
from agentnave.application.running.registry import RunRegistry
from agentnave.domain.errors import RequestError
from agentnave.domain.redaction import Redactor
from agentnave.domain.text import some_of, start_and_end, without_colours

REPLY_SECONDS = 10
GRACE_SECONDS = 2
"""For the host to read the reply, and to save it in its session."""
COMMAND_SECONDS = 30

_MOST_NAMED = 5
_OUTPUT_CHARS = 500
_IS_DUE = "The host is about to restart, so nothing was done. End your turn, and retry afterwards."

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class RestartPlan:
    command: str
    last_attempt: str | None
    """How an earlier restart went, which this server has outlived."""


class HostRestarter:
    def __init__(
        self,
        command: HostCommand,
        registry: RunRegistry,
        depth: Callable[[], int],
        background: Background,
        redactor: Redactor,
        clock: Clock,
    ) -> None:
        self._command = command
        self._registry = registry
        self._depth = depth
        self._background = background
        self._redactor = redactor
        self._clock = clock
        self._due: anyio.CancelScope | None = None
        self._last_attempt: str | None = None
        background.on_shutdown(self._stop_waiting)

    def check(self) -> RestartPlan:
        """Raises `RequestError` if the host may not be restarted now."""
        if self._depth():
            raise RequestError(
                "You are a subagent, and only the manager may restart a host. "
                "Do not retry; say in your answer that a restart is needed."
            )
        if self._due:
            raise RequestError(_IS_DUE)
        if ids := [run.id for run in self._registry.live.values() if not run.outlives_server]:
            raise RequestError(
                f"A restart would end these runs: {some_of(ids, _MOST_NAMED)}. "
                "Use wait_agents or cancel_agent, and then retry."
            )
        return RestartPlan(self._redactor.mask_suspected(self._command.text), self._last_attempt)

    def restart_after(self, until_reply_is_sent: Callable[[], Awaitable[None]]) -> RestartPlan:
        plan, due = self.check(), anyio.CancelScope()
        self._background.spawn(partial(self._restart, due, until_reply_is_sent))
        self._due, self._registry.refusal = due, _IS_DUE
        return plan

    async def _restart(
        self, due: anyio.CancelScope, until_reply_is_sent: Callable[[], Awaitable[None]]
    ) -> None:
        try:
            with due:
                self._last_attempt = await self._attempt(until_reply_is_sent)
                logger.warning("restart_host: %s", self._last_attempt)
        finally:
            self._due = self._registry.refusal = None

    async def _attempt(self, until_reply_is_sent: Callable[[], Awaitable[None]]) -> str:
        with move_on_after(self._clock, REPLY_SECONDS) as patience:
            await until_reply_is_sent()
        if patience.cancelled_caught:
            return "The command was not run, since the reply never reached the host."
        await pause(self._clock, GRACE_SECONDS)
        with move_on_after(self._clock, COMMAND_SECONDS):
            end = await self._command.run()
            how = "failed" if end.exit_code is None else f"exited with {end.exit_code}"
            output = self._redactor.mask_suspected(without_colours(end.output).strip())
            return f"The command {how}" + (
                f": {start_and_end(output, _OUTPUT_CHARS)}" if output else "."
            )
        return f"The command was still running after {COMMAND_SECONDS} s, and was left to run."

    def _stop_waiting(self) -> None:
        """A host that leaves before the command has begun is not started again."""
        if self._due:
            self._due.cancel()
