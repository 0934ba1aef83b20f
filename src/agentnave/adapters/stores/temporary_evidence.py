"""Evidence for a server with no journal, in a temporary database.

SQLite unlinks such a file as soon as it has opened it, so it is gone with the server, however that
ends. Nothing is opened until a run has evidence.
"""

import asyncio
import marshal
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from agentnave.adapters.stores.evidence_table import CREATE_TABLE, EvidenceTable, T, Work
from agentnave.application.ports.store import StoreError
from agentnave.domain import limits

if TYPE_CHECKING:
    from sqlite3 import Connection

# Nobody else can open the file, and no crash leaves anything to recover.
_PRAGMAS = ("page_size = 32768", "journal_mode = MEMORY", "secure_delete = OFF")


class TemporaryEvidence(EvidenceTable):
    outlives_server = False
    # Several times as fast as JSON, and safe because only this process can reach the file.
    _encode = staticmethod(marshal.dumps)
    _decode = staticmethod(marshal.loads)

    def __init__(self, max_bytes: int = limits.KEPT_EVIDENCE_BYTES) -> None:
        self._max_bytes = max_bytes
        self._sizes: dict[str, int] = {}
        """By run, with the one that was written last at the end."""
        self._bytes = 0
        self._thread = ThreadPoolExecutor(1, "evidence")
        self._connection: Connection | None = None

    def forget(self, run_id: str) -> None:
        if run_id in self._sizes:
            self._bytes -= self._sizes.pop(run_id)
            delete = "DELETE FROM evidence WHERE run_id = ?"
            self._thread.submit(self._do, lambda db: db.execute(delete, (run_id,)))

    def close(self) -> None:
        self._thread.shutdown()
        if self._connection:
            self._connection.close()

    async def _read(self, work: Work[T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._do, work))

    async def _write(self, work: Work[None], run_id: str, size: int) -> None:
        if (total := self._sizes.get(run_id, 0) + size) > self._max_bytes:
            raise StoreError(f"it is larger than {self._max_bytes // limits.MIB:,} MiB")
        self._sizes.pop(run_id, None)
        self._sizes[run_id] = total
        self._bytes += size
        while self._bytes > self._max_bytes:
            self.forget(next(iter(self._sizes)))
        await self._read(work)

    def _do(self, work: Work[T]) -> T:
        import sqlite3

        try:
            if self._connection is None:
                connection = sqlite3.connect("", check_same_thread=False)
                for pragma in _PRAGMAS:
                    connection.execute(f"PRAGMA {pragma}")
                connection.execute(CREATE_TABLE)
                self._connection = connection
            with self._connection:
                return work(self._connection)
        except sqlite3.Error as error:
            raise StoreError(f"its temporary file failed ({error})") from error
