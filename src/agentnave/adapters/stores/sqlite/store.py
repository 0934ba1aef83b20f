"""The journal as a `RunStore` and a `RunPruner`."""

import sqlite3
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import partial

from agentnave.adapters.stores.cursor import page_of, position_of
from agentnave.adapters.stores.sqlite.database import Database
from agentnave.adapters.stores.sqlite.rows import storable
from agentnave.adapters.stores.sqlite.runs import ENDED, LIVE, Runs
from agentnave.application.ports.store import RunPage
from agentnave.domain import limits
from agentnave.domain.record import RunRecord, RunSummary
from agentnave.domain.usage import UsageTotals


@dataclass(frozen=True, slots=True)
class Retention:
    runs: int
    days: float


class SqliteStore:
    def __init__(
        self,
        database: Database,
        retention: Retention,
        wall: Callable[[], float],
    ) -> None:
        self._database = database
        self._retention = retention
        self._wall = wall

    async def add(self, record: RunRecord, ended: Container[str] = ()) -> None:
        """Adding the id of a crashed run makes it live again, as this server's."""
        await self._database.write(lambda db: self._runs(db).add(record, ended), durable=False)

    def discard(self, invocation_id: str) -> None:
        self._database.write_later(
            ("discard", invocation_id), lambda db: self._runs(db).discard(invocation_id)
        )

    def note(self, record: RunRecord) -> None:
        self._database.write_later(("note", record.id), lambda db: self._runs(db).note(record))

    async def finish(self, record: RunRecord) -> None:
        def save(db: sqlite3.Connection) -> None:
            self._runs(db).save(record)
            self._expire(db, sparing=record.id)

        await self._database.write(save)

    def mark_sent(self, invocation_id: str) -> None:
        self._database.write_later(
            ("sent", invocation_id), lambda db: self._runs(db).mark_sent(invocation_id)
        )

    async def get(self, invocation_id: str) -> RunRecord | None:
        run_id = storable(invocation_id) or ""
        return await self._database.read(lambda db: self._runs(db).get(run_id))

    async def wait_for_result(self, invocation_id: str) -> None:
        run_id = storable(invocation_id) or ""
        await self._database.read_until(lambda db: not self._runs(db).is_live(run_id))

    async def page(self, *, finished: bool | None, limit: int, cursor: str | None) -> RunPage:
        state = {None: "1", True: ENDED, False: LIVE}[finished]
        where = f"position < :before AND {state}"
        return page_of(await self._newest(where, limit + 1, before=position_of(cursor)), limit)

    async def usage(self) -> UsageTotals:
        return await self._database.read(lambda db: self._runs(db).usage())

    async def last_on_session(self, provider: str, session_id: str) -> RunSummary | None:
        found = await self._matching(1, provider=provider, session_id=session_id)
        return found[0] if found else None

    async def recent_in(
        self, provider: str, cwd: str, remote: str | None, limit: int
    ) -> Sequence[RunSummary]:
        return await self._matching(limit, provider=provider, cwd=cwd, remote=remote)

    async def prune(self, ended_before: float, *, dry_run: bool) -> Sequence[str]:
        def old(db: sqlite3.Connection) -> list[str]:
            return self._runs(db).ended_before(ended_before)

        if dry_run:
            return await self._database.read(old)
        return await self._database.write(lambda db: self._runs(db).delete(old(db)))

    def apply_retention(self) -> None:
        """Deletes old runs in the background. Every `finish` does so too."""
        self._database.write_later("retention", partial(self._expire, sparing=None))

    def _expire(self, db: sqlite3.Connection, sparing: str | None) -> None:
        runs, oldest = self._runs(db), self._wall() - self._retention.days * limits.DAY_SECONDS
        expired = {*runs.ended_before(oldest), *runs.surplus(self._retention.runs)}
        runs.delete([run_id for run_id in expired if run_id != sparing])
        db.execute("DELETE FROM messages WHERE posted_at < ?", (oldest,))

    async def _matching(self, limit: int, **wanted: str | None) -> list[RunSummary]:
        where = " AND ".join(f"{name} IS :{name}" for name in wanted)
        values = {name: storable(value) for name, value in wanted.items()}
        return [run for _, run in await self._newest(where, limit, **values)]

    async def _newest(
        self, where: str, limit: int, **values: object
    ) -> list[tuple[int, RunSummary]]:
        return await self._database.read(lambda db: self._runs(db).newest(where, limit, **values))

    def _runs(self, db: sqlite3.Connection) -> Runs:
        return Runs(db, self._database.server_locks)
