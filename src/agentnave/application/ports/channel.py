"""A live CLI that takes turns, whether it runs behind pipes or in a terminal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from agentnave.application.ports.driver import Controls
from agentnave.domain.events import Event
from agentnave.domain.failure import Exit
from agentnave.domain.provider import Profile
from agentnave.domain.request import Request

EventSink = Callable[[Sequence[Event]], None]
"""Takes a channel's events as they happen. An empty batch shows that the CLI is alive."""


class Closing(Enum):
    IDLE = auto()
    """The CLI is between turns and in good order, so a connector may keep it for a follow-up."""
    GENTLE = auto()
    """End it, but let it save its session first."""
    ABRUPT = auto()
    SHUTDOWN = auto()
    """The server is leaving in mid-turn."""


@dataclass(frozen=True, slots=True)
class ConnectRequest:
    invocation_id: str
    request: Request
    follows: str | None = None
    """The invocation that last used this session."""


class AgentChannel(Controls, Protocol):
    @property
    def stderr(self) -> str: ...

    @property
    def was_stale(self) -> bool:
        """Whether the CLI had served an earlier turn, and exited in this one with no output."""
        ...

    @property
    def timed_out(self) -> bool:
        """Whether the deadline ended the CLI."""
        ...

    def set_deadline(self, seconds: float) -> None:
        """Have the CLI ended that many seconds from now, even if this server is paused."""
        ...

    async def listen(self) -> None:
        """Feed the sink until the CLI is gone. Cancelling loses nothing.

        Raises `LineTooLong`.
        """
        ...

    async def close(self, how: Closing, session_id: str | None) -> Exit: ...


class Connector(Protocol):
    def profile(self, provider: str) -> Profile:
        """Raises `InvalidRequest` for a provider that cannot run this way."""
        ...

    async def connect(self, wanted: ConnectRequest, sink: EventSink) -> AgentChannel:
        """Raises `LaunchError`. Cancelling leaves nothing running."""
        ...
