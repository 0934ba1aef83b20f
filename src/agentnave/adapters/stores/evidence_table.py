"""The `EvidenceStore` port on one SQLite table, in the journal or in a temporary database.

In the journal the table is made on first use, and does not change the format's version. A server
that does not know it goes on working, and its deletions reach it through the foreign key.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic_core import from_json, to_json

from agentnave.application.ports.store import StoreError
from agentnave.domain.evidence import CommandRun

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")
Work = Callable[["Connection"], T]

CREATE_TABLE = """CREATE TABLE IF NOT EXISTS evidence (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    position INTEGER NOT NULL,
    json BLOB NOT NULL,
    PRIMARY KEY (run_id, kind, position)
)"""
# Reading a page loads whole rows.
_COMMANDS_A_ROW = 128


class EvidenceTable(ABC):
    _encode: Callable[[Any], bytes] = staticmethod(to_json)
    _decode: Callable[[bytes], Any] = staticmethod(from_json)

    async def add_commands(self, run_id: str, position: int, piece: Sequence[CommandRun]) -> None:
        rows = [(one.command, one.exit_code, one.seconds, one.output) for one in piece]
        starts = range(0, len(rows), _COMMANDS_A_ROW)
        pieces = {position + at: rows[at : at + _COMMANDS_A_ROW] for at in starts}
        await self._add(run_id, "commands", pieces)

    async def add_diff(self, run_id: str, position: int, piece: str) -> None:
        await self._add(run_id, "diff", {position: piece})

    async def commands_from(self, run_id: str, position: int) -> Sequence[CommandRun]:
        start, data = await self._read(partial(_piece_at, run_id, "commands", position))
        try:
            rows = self._decode(data)[position - start :] if data else ()
            return [CommandRun(*row) for row in rows]
        except (ValueError, TypeError) as error:
            raise StoreError("this run's commands are damaged") from error

    async def diff_from(self, run_id: str, position: int) -> str:
        start, data = await self._read(partial(_piece_at, run_id, "diff", position))
        try:
            return self._decode(data)[position - start :] if data else ""
        except (ValueError, TypeError) as error:
            raise StoreError("this run's diff is damaged") from error

    async def _add(self, run_id: str, kind: str, pieces: Mapping[int, object]) -> None:
        try:
            rows = [(run_id, kind, at, self._encode(piece)) for at, piece in pieces.items()]
        except ValueError as error:
            raise StoreError("a text is not valid Unicode") from error

        def insert(db: "Connection") -> None:
            db.execute(CREATE_TABLE)
            # A terminal run that a later server takes over reports its commands from the start.
            if 0 in pieces:
                db.execute("DELETE FROM evidence WHERE run_id = ? AND kind = ?", (run_id, kind))
            db.executemany("INSERT INTO evidence VALUES (?, ?, ?, ?)", rows)

        await self._write(insert, run_id, sum(len(row[-1]) for row in rows))

    @abstractmethod
    async def _read(self, work: Work[T]) -> T: ...

    @abstractmethod
    async def _write(self, work: Work[None], run_id: str, size: int) -> None:
        """`size` is how many bytes the work adds for that run."""


def _piece_at(run_id: str, kind: str, position: int, db: "Connection") -> tuple[int, bytes]:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'evidence'").fetchall():
        return 0, b""
    rows = db.execute(
        "SELECT position, json FROM evidence WHERE run_id = ? AND kind = ? AND position <= ? "
        "ORDER BY position DESC LIMIT 1",
        (run_id, kind, position),
    ).fetchall()
    return rows[0] if rows else (0, b"")
