"""The journal's two threads, which keep every disk wait off the event loop.

Writes are applied in order, and those that queue up during one commit share the next. Reads have
a connection of their own, so they wait for no writer, here or in another server.
"""

import asyncio
import logging
import sqlite3
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import anyio

from agentnave.adapters.stores.sqlite import schema
from agentnave.adapters.stores.sqlite.directory import JournalConnection, StateDirectory, may_pass
from agentnave.adapters.stores.sqlite.schema import JournalRefused
from agentnave.application.ports.store import StoreError

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]

_FAULTS = (sqlite3.Error, OSError, JournalRefused)
_FIRST_POLL_SECONDS = 0.02
_LAST_POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Job:
    work: Work[Any]
    durable: bool = False
    done: Future[Any] = field(default_factory=Future[Any])


class Database:
    def __init__(self, path: Path) -> None:
        """Raises `JournalRefused`. A full disk is only a warning, and each use tries again."""
        self._directory = StateDirectory(path)
        self.server_locks = self._directory.server_locks
        self._writing = JournalConnection(self._directory)
        self._reading = JournalConnection(self._directory)
        self._queue: dict[Hashable, _Job] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._failing = False
        self._writer = ThreadPoolExecutor(1, "journal-writer")
        self._reader = ThreadPoolExecutor(1, "journal-reader")
        try:
            self._writing.get()
        except (OSError, sqlite3.Error) as error:
            if not may_pass(error):
                raise JournalRefused(
                    f"{path} cannot hold the journal ({error}). "
                    "Choose a local directory that you can write to."
                ) from error
            self._warn(error)

    def close(self) -> None:
        """Writes what is queued first."""
        with self._lock:
            self._closed = True
        self._writer.shutdown()
        self._reader.shutdown()
        self._reading.close()
        self._writing.close()
        self.server_locks.release_own()

    async def read(self, work: Work[T]) -> T:
        if self._closed:
            raise StoreError("the journal is closed")
        return await asyncio.wrap_future(self._reader.submit(self._read, work))

    async def read_until(self, condition: Work[bool]) -> None:
        """This polls, because SQLite cannot signal a commit to another process."""
        pause = _FIRST_POLL_SECONDS
        while not await self.read(condition):
            await anyio.sleep(pause)
            pause = min(pause * 1.5, _LAST_POLL_SECONDS)

    async def write(self, work: Work[T], *, durable: bool = True) -> T:
        """Returns once committed. That survives a crash; `durable` also survives a power cut."""
        job = _Job(work, durable)
        self._enqueue(object(), job)
        # The write will happen regardless, so the caller must learn of it.
        with anyio.CancelScope(shield=True):
            await asyncio.shield(asyncio.wrap_future(job.done))
        return job.done.result()

    def write_later(self, key: Hashable, work: Work[object]) -> None:
        """Takes the place of a queued write with the same key. A failure is only logged."""
        self._enqueue(key, _Job(work))

    def _enqueue(self, key: Hashable, job: _Job) -> None:
        with self._lock:
            if self._closed:
                job.done.set_exception(StoreError("the journal is closed"))
                return
            if not self._queue:
                self._writer.submit(self._drain)
            self._queue[key] = job

    def _read(self, work: Work[T]) -> T:
        try:
            return work(self._reading.get())
        except _FAULTS as error:
            raise StoreError(str(error)) from error

    def _drain(self) -> None:
        with self._lock:
            jobs, self._queue = list(self._queue.values()), {}
        self._settle(jobs)

    def _settle(self, jobs: list[_Job]) -> None:
        try:
            values = self._commit(jobs)
        except Exception as error:
            locked_out = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            if len(jobs) > 1 and not locked_out:
                # One write that is refused, or too large for the disk, must not fail the rest.
                for job in jobs:
                    self._settle([job])
                return
            failure = error
            if isinstance(error, _FAULTS):
                self._warn(error)
                failure = StoreError(str(error))
            for job in jobs:
                job.done.set_exception(failure)
        else:
            for job, value in zip(jobs, values, strict=True):
                job.done.set_result(value)

    def _commit(self, jobs: list[_Job]) -> list[Any]:
        connection = self._writing.get()
        durable = any(job.durable for job in jobs)
        connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if schema.version_of(connection) != len(schema.MIGRATIONS):
                raise JournalRefused("a newer AgentNave has upgraded the journal; upgrade this one")
            values = [job.work(connection) for job in jobs]
        self._failing = self._failing and not durable
        return values

    def _warn(self, error: Exception) -> None:
        if not self._failing:
            log.warning("The journal in %s cannot be written: %s", self._directory.path, error)
        self._failing = True
