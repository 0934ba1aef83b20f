"""Opening the state directory: private files, the format check, and this server's lock."""

import errno
import fcntl
import os
import sqlite3
from contextlib import ExitStack, suppress
from pathlib import Path

from agentnave.adapters.stores.sqlite import schema
from agentnave.adapters.stores.sqlite.server_locks import ServerLocks
from agentnave.domain.limits import MIB

FILE_NAME = "journal.sqlite3"
FileId = tuple[int, int]

_BUSY_SECONDS = 10
_SETTINGS = (
    "journal_mode = WAL",
    f"journal_size_limit = {16 * MIB}",
    "fullfsync = ON",  # On macOS a plain `fsync` leaves the data in the drive's cache.
    "foreign_keys = ON",
    "secure_delete = ON",
    "temp_store = MEMORY",
)


class JournalConnection:
    """One thread's connection. It is opened on first use, and again if the file was deleted.

    SQLite would go on writing to a deleted file, and nobody could ever read those results.
    """

    def __init__(self, directory: "StateDirectory") -> None:
        self._directory = directory
        self._connection: sqlite3.Connection | None = None
        self._file_id: FileId | None = None

    def get(self) -> sqlite3.Connection:
        if self._connection and self._directory.file_id() != self._file_id:
            self.close()
        if self._connection is None:
            self._connection = self._directory.connect()
            self._file_id = self._directory.file_id()
        return self._connection

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()


class StateDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.server_locks = ServerLocks(self.path / "servers")
        self._checked: FileId | None = None

    def file_id(self) -> FileId | None:
        """Tells one database file from another at the same path. None if there is no file."""
        try:
            status = os.stat(self.path / FILE_NAME)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status.st_dev, status.st_ino

    def connect(self) -> sqlite3.Connection:
        """A connection for one thread at a time, with no implicit transactions."""
        file = self.path / FILE_NAME
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as opening, ExitStack() as on_failure:
            lock = os.open(self.path, os.O_RDONLY)
            opening.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self._checked is None or self._checked != self.file_id():
                _prepare(file)
            connection = sqlite3.connect(
                file, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            on_failure.callback(connection.close)
            for setting in _SETTINGS:
                connection.execute(f"PRAGMA {setting}")
            schema.migrate(connection, len(schema.MIGRATIONS))
            self.server_locks.take_own()
            self._checked = self.file_id()
            on_failure.pop_all()
        return connection


def may_pass(error: OSError | sqlite3.Error) -> bool:
    """A full or busy disk, as opposed to a directory that will never work."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    name: str = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY"))


def _prepare(file: Path) -> None:
    # An existing file is never opened here: closing it would drop this process's SQLite locks.
    with suppress(FileExistsError):
        os.close(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    schema.inspect(file)
    # SQLite gives new companion files the mode of the database.
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.chmod(f"{file}{suffix}", 0o600)
