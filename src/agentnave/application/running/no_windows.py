"""The `Windows` port of a server whose `terminal` toolset is off."""

from agentnave.application.ports.windows import Pane
from agentnave.domain.errors import RequestError
from agentnave.domain.request import Request


class NoWindows:
    async def refresh(self) -> None:
        return None

    async def resolve(self, handle: str) -> str:
        return handle

    async def admit(self, request: Request) -> None:
        return None

    async def close(self, invocation_id: str) -> None:
        return None

    def pane(self, invocation_id: str) -> Pane | None:
        return None

    async def text(self, invocation_id: str, *, whole_log: bool) -> str:
        raise RequestError("That view is for terminal runs; use the view events or output.")
