"""Where a run's commands and its diff are kept. They are too large to stay in memory."""

from collections.abc import Sequence
from typing import Protocol

from agentnave.domain.evidence import CommandRun


class EvidenceStore(Protocol):
    """It keeps them for as long as the `RunStore` keeps the run. Any method may raise `StoreError`.

    Both are added in pieces, in order. A position counts commands, or characters of the diff.
    """

    @property
    def outlives_server(self) -> bool: ...

    async def add_commands(
        self, run_id: str, position: int, piece: Sequence[CommandRun]
    ) -> None: ...

    async def add_diff(self, run_id: str, position: int, piece: str) -> None: ...

    async def commands_from(self, run_id: str, position: int) -> Sequence[CommandRun]:
        """From there to the end of that piece. Empty past the last one."""
        ...

    async def diff_from(self, run_id: str, position: int) -> str:
        """As `commands_from`."""
        ...
