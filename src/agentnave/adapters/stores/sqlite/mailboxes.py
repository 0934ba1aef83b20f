"""The `Mailboxes` port, in the journal."""

import sqlite3
from collections.abc import Sequence

from agentnave.adapters.stores.sqlite.database import Database
from agentnave.application.ports.mailboxes import Fit, Mail, MailboxCount, MailPage, MailPosition

_UNREAD = "chars_read < chars"


class SqliteMailboxes:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def post(self, mailbox: str, sender: str | None, text: str, at: float) -> tuple[int, int]:
        def insert(db: sqlite3.Connection) -> tuple[int, int]:
            row = db.execute(
                "INSERT INTO messages (mailbox, sender, posted_at, chars, text) "
                "VALUES (?, ?, ?, ?, ?)",
                (mailbox, sender, at, len(text), text),
            )
            return row.lastrowid or 0, _unread(db, mailbox)

        return await self._database.write(insert)

    async def take(
        self, mailbox: str, start: MailPosition | None, limit: int, fit: Fit
    ) -> MailPage:
        def deliver(db: sqlite3.Connection) -> MailPage:
            messages = fit(_find(db, mailbox, start, limit))
            db.executemany(
                "UPDATE messages SET chars_read = max(chars_read, ?) WHERE id = ?",
                [(message.offset + len(message.text), message.id) for message in messages],
            )
            following = messages[-1].end if messages else start or _end(db, mailbox)
            return MailPage(messages, following, _unread(db, mailbox))

        return await self._database.write(deliver, durable=False)

    async def wait(self, mailbox: str | None, start: MailPosition | None) -> None:
        def has_news(db: sqlite3.Connection) -> bool:
            if mailbox is None:
                return bool(
                    db.execute(f"SELECT 1 FROM messages WHERE {_UNREAD} LIMIT 1").fetchall()
                )
            return bool(_find(db, mailbox, start, 1))

        await self._database.read_until(has_news)

    async def counts(self) -> Sequence[MailboxCount]:
        sql = (
            f"SELECT mailbox, sum({_UNREAD}), count(*) FROM messages GROUP BY 1 ORDER BY 2 DESC, 1"
        )
        return await self._database.read(lambda db: [MailboxCount(*row) for row in db.execute(sql)])


def _find(
    db: sqlite3.Connection, mailbox: str, start: MailPosition | None, limit: int
) -> list[Mail]:
    if start is None:
        skipped, wanted = "chars_read", _UNREAD
    else:
        skipped, wanted = "(id = :id) * :offset", "id >= :id AND (id > :id OR :offset < chars)"
    start = start or MailPosition(0)
    rows = db.execute(
        f"SELECT id, sender, posted_at, text, {skipped} FROM messages "
        f"WHERE mailbox = :mailbox AND {wanted} ORDER BY id LIMIT :limit",
        {"mailbox": mailbox, "id": start.message_id, "offset": start.offset, "limit": limit},
    )
    return [
        Mail(message_id, sender, posted_at, text[offset:], offset)
        for message_id, sender, posted_at, text, offset in rows
    ]


def _unread(db: sqlite3.Connection, mailbox: str) -> int:
    sql = f"SELECT count(*) FROM messages WHERE mailbox = ? AND {_UNREAD}"
    return db.execute(sql, (mailbox,)).fetchone()[0]


def _end(db: sqlite3.Connection, mailbox: str) -> MailPosition:
    last = db.execute("SELECT max(id) FROM messages WHERE mailbox = ?", (mailbox,)).fetchone()[0]
    return MailPosition((last or 0) + 1)
