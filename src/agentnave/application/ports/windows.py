"""What the core tools need to know of terminal windows, which outlast runs and this server."""

from dataclasses import dataclass
from typing import Protocol

from agentnave.domain.request import Request


@dataclass(frozen=True, slots=True)
class Pane:
    id: str
    is_alive: bool


class Windows(Protocol):
    async def refresh(self) -> None:
        """Take over the windows that an earlier server left, and remove the dead ones."""
        ...

    async def resolve(self, handle: str) -> str:
        """The invocation that a pane id stands for. Any other handle is returned as it is."""
        ...

    async def admit(self, request: Request) -> None:
        """Raises `RequestError` for a new run that a window is in the way of."""
        ...

    async def close(self, invocation_id: str) -> None:
        """Close the window in which that invocation ran, and return once its processes are gone."""
        ...

    def pane(self, invocation_id: str) -> Pane | None: ...

    async def text(self, invocation_id: str, *, whole_log: bool) -> str:
        """What the window shows now, or all that it has printed, with secrets masked."""
        ...
