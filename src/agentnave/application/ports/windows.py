"""Terminal windows, as the core sees them: they outlast their invocations, and this server."""

from dataclasses import dataclass

from agentnave.domain.errors import RequestError
from agentnave.domain.request import Request


@dataclass(frozen=True, slots=True)
class Pane:
    id: str
    is_alive: bool


class Windows:
    """As it stands, a server that has none. The terminal toolset overrides every method."""

    async def refresh(self) -> None:
        """Take over the windows that an earlier server left, and sweep the dead ones."""

    async def resolve(self, handle: str) -> str:
        """The invocation that a pane id stands for. Any other handle is returned as it is."""
        return handle

    async def admit(self, invocation_id: str, request: Request) -> None:
        """Raises `RequestError` for a new run that a window is in the way of."""

    async def close(self, invocation_id: str) -> None:
        """Close the window of which this was a turn, and return once its processes are gone."""

    def pane(self, invocation_id: str) -> Pane | None:
        return None

    async def text(self, invocation_id: str, *, whole_log: bool) -> str:
        """What the window shows now, or all that it has printed."""
        raise RequestError("That view is for terminal runs; use the view events or output.")
