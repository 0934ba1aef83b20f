"""The journal's format: its tables, its version, and the check made before anything is written.

To change the format, append a step to `MIGRATIONS`; never edit a released one.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

APPLICATION_ID = 0x414E4156  # "ANAV"

_VERSION_1 = (
    # Long texts have tables of their own, so that lists and totals never page through them.
    """CREATE TABLE runs (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        server TEXT NOT NULL,
        provider TEXT NOT NULL,
        remote TEXT,
        cwd TEXT NOT NULL,
        access TEXT NOT NULL,
        label TEXT,
        session_id TEXT,
        started_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        status TEXT,
        sent INTEGER NOT NULL DEFAULT 0,
        num_turns INTEGER,
        total_cost_usd REAL,
        input_tokens INTEGER,
        cached_input_tokens INTEGER,
        output_tokens INTEGER
    )""",
    "CREATE INDEX runs_unfinished ON runs (server) WHERE status IS NULL",
    "CREATE INDEX runs_by_session ON runs (provider, session_id)",
    "CREATE INDEX runs_by_directory ON runs (provider, cwd)",
    "CREATE INDEX runs_by_age ON runs (updated_at, status, server, sent)",
    """CREATE TABLE requests (
        position INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        json BLOB NOT NULL
    )""",
    """CREATE TABLE states (
        position INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        json BLOB NOT NULL
    )""",
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        mailbox TEXT NOT NULL,
        sender TEXT,
        posted_at REAL NOT NULL,
        chars INTEGER NOT NULL,
        chars_read INTEGER NOT NULL DEFAULT 0,
        text TEXT NOT NULL
    )""",
    "CREATE INDEX messages_by_mailbox ON messages (mailbox)",
    "CREATE INDEX messages_unread ON messages (mailbox) WHERE chars_read < chars",
    "CREATE INDEX messages_by_age ON messages (posted_at)",
)

MIGRATIONS: list[tuple[str, ...]] = [_VERSION_1]


class JournalRefused(Exception):
    """This directory cannot serve as the journal. The message is one line, with what to do."""


def version_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def migrate(connection: sqlite3.Connection, target: int) -> None:
    """Brings the format up to date, with all steps or none."""
    if version_of(connection) >= target:
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for step in MIGRATIONS[version_of(connection) : target]:
            for statement in step:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {target}")


def inspect(path: Path) -> None:
    """Raises `JournalRefused` for a newer, foreign or damaged database, without writing to it."""
    # Even a read-only connection creates a log, unless it is told that nobody else is writing.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as connection:
            problem = _problem(connection)
    except sqlite3.OperationalError:
        raise
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        problem = f"is damaged ({error})"
    if path.stat().st_size == 1:  # SQLite takes such a file for an empty one, and overwrites it.
        problem = "is damaged (it is one byte long)"
    if problem:
        raise JournalRefused(
            f"{path} {problem}. It was left untouched; move it away or choose another directory."
        )


def _problem(connection: sqlite3.Connection) -> str | None:
    version, layout = version_of(connection), _layout(connection)
    if version == 0 and not layout:
        return None
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        return "is not an AgentNave journal"
    if version > len(MIGRATIONS):
        return (
            f"has format {version} and needs a newer AgentNave "
            f"(this one reads up to format {len(MIGRATIONS)})"
        )
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as model:
        migrate(model, version)
        if version < 1 or not _layout(model) <= layout:
            return "is damaged (a table or column is missing)"
    verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    return None if verdict == "ok" else f"is damaged ({verdict.splitlines()[-1]})"


def _layout(connection: sqlite3.Connection) -> set[tuple[str, str]]:
    return set(
        connection.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table'"
        )
    )
