"""Evidence in the journal."""

from agentnave.adapters.stores.evidence_table import EvidenceTable, T, Work
from agentnave.adapters.stores.sqlite.database import Database


class JournalEvidence(EvidenceTable):
    outlives_server = True

    def __init__(self, database: Database) -> None:
        self._database = database

    async def _read(self, work: Work[T]) -> T:
        return await self._database.read(work)

    async def _write(self, work: Work[None], run_id: str, size: int) -> None:
        # The run's result is written after it, and makes it durable too.
        await self._database.write(work, durable=False)
