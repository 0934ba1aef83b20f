"""The journal's adapter on real files. Each `Database` here stands for one server."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from agentnave.adapters.fake.clock import FakeClock
from agentnave.adapters.stores.sqlite import schema
from agentnave.adapters.stores.sqlite.database import Database
from agentnave.adapters.stores.sqlite.mailboxes import SqliteMailboxes
from agentnave.adapters.stores.sqlite.schema import JournalRefused
from agentnave.adapters.stores.sqlite.store import Retention, SqliteStore
from agentnave.application.ports.store import StoreError
from agentnave.application.running.background import Background
from agentnave.application.running.retrying_store import RETRY_SECONDS, RetryingStore
from agentnave.domain.errors import SessionBusy
from agentnave.domain.event_log import EventPage, LoggedEvent
from agentnave.domain.result import Status
from tests.support.records import NOW, WITH_EVERY_FIELD, ended, keep, listed, live

pytestmark = pytest.mark.anyio

SAMPLE = Path(__file__).parents[1] / "fixtures/journal/version-1.sqlite3"
# The sample's events are bare texts, with no time or kind.
IN_SAMPLE = replace(
    WITH_EVERY_FIELD,
    events=EventPage(
        7, (LoggedEvent(0, "event", "read a.py"), LoggedEvent(0, "event", "ran tests"))
    ),
)
DAY = 86400


@pytest.fixture
def file(tmp_path):
    return tmp_path / "state ?#%" / "journal.sqlite3"


@pytest.fixture
def sample(file):
    file.parent.mkdir()
    return shutil.copyfile(SAMPLE, file)


@pytest.fixture
def server(file):
    with ExitStack() as stack:

        def start(keep_runs=200):
            database = stack.enter_context(closing(Database(file.parent)))
            store = SqliteStore(database, Retention(keep_runs, 14), lambda: NOW)
            store.database = database
            return store

        yield start


def sql(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


async def test_the_version_1_sample_opens(sample, server):
    store = server()
    assert await store.get("every-field") == IN_SAMPLE
    crashed = (await store.get("cut-off")).result
    assert (crashed.error.code, crashed.output) == ("supervision_lost", "so far")
    mail = await SqliteMailboxes(store.database).take("reviews", None, 9, list)
    assert [(message.sender, message.text) for message in mail.messages] == [("tester", "ready")]


async def test_a_later_format_migrates_and_an_older_server_stops_writing(
    sample, server, monkeypatch
):
    older = server()
    with monkeypatch.context() as later_release:
        step = ("ALTER TABLE runs ADD COLUMN extra",)
        later_release.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, step])
        assert await server().get("every-field") == IN_SAMPLE
    assert sql(sample, "SELECT extra FROM runs") == [(None,), (None,)]
    with pytest.raises(StoreError, match="newer AgentNave"):
        await older.add(live("a"))


def test_a_migration_that_fails_changes_nothing(sample, monkeypatch):
    step = ("DELETE FROM runs", "not SQL")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, step])
    with pytest.raises(JournalRefused):
        Database(sample.parent)
    assert sample.read_bytes() == SAMPLE.read_bytes()


def overwrite(file, start, content):
    whole = file.read_bytes()
    file.write_bytes(whole[:start] + content + whole[start + len(content) :])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda file: sql(file, "PRAGMA user_version = 99"), "needs a newer AgentNave"),
        (lambda file: sql(file, "PRAGMA application_id = 1"), "not an AgentNave journal"),
        (lambda file: sql(file, "DROP TABLE states"), "damaged"),
        (lambda file: file.write_text("some notes\n" * 99), "damaged"),
        (lambda file: file.write_text("x"), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:9000]), "damaged"),
        (lambda file: overwrite(file, 4096, b"\xff" * 4096), "damaged"),
    ],
    ids=["newer", "foreign", "table gone", "text", "one byte", "cut short", "bad page"],
)
def test_a_database_that_cannot_be_trusted_is_refused_untouched(sample, spoil, words):
    spoil(sample)
    before = sample.read_bytes()
    with pytest.raises(JournalRefused, match=words):
        Database(sample.parent)
    assert sample.read_bytes() == before
    assert list(sample.parent.iterdir()) == [sample]


def test_a_newer_format_that_is_still_in_the_log_is_refused_untouched(sample, tmp_path):
    with closing(sqlite3.connect(sample, isolation_level=None)) as newer:
        newer.execute("PRAGMA user_version = 99")
        crashed = shutil.copytree(sample.parent, tmp_path / "crashed")
    files = [crashed / sample.name, crashed / f"{sample.name}-wal"]
    before = [file.read_bytes() for file in files]
    with pytest.raises(JournalRefused, match="format 99"):
        Database(crashed)
    assert [file.read_bytes() for file in files] == before


async def test_only_the_user_can_read_the_files(file, server):
    await keep(server(), live("a"))
    paths = [file.parent, *file.parent.rglob("*")]
    assert len(paths) == 6
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    assert sql(file, "PRAGMA journal_mode") == [("wal",)]


async def test_the_journal_asks_macos_to_flush_the_drive(server):
    asked = await server().database.write(lambda db: db.execute("PRAGMA fullfsync").fetchone()[0])
    assert asked == 1


async def test_a_run_is_live_exactly_as_long_as_its_server(server):
    owner, other = server(), server()
    running = replace(live("a", "s"), partial_text="so far")
    await owner.add(running)
    assert await listed(other, finished=False) == ["a"]
    with pytest.raises(SessionBusy):
        await other.add(live("b", "s"))

    owner.database.close()
    await other.wait_for_result("a")
    assert (await other.get("a")).result == running.result_after_crash()
    assert (await other.last_on_session("claude", "s")).status == Status.FAILED
    assert await listed(other, finished=False) == []
    await other.add(live("b", "s"))


async def test_one_server_can_adopt_a_crashed_run_but_none_a_finished_one(server):
    first, second, third = server(), server(), server()
    await keep(first, live("over"))
    await first.add(live("a"))
    first.database.close()
    await second.add(live("a"))
    await second.add(live("over"))
    with pytest.raises(SessionBusy):
        await third.add(live("a"))
    assert await listed(third, finished=False) == ["a"]
    assert await third.get("over") == ended(live("over"))


async def test_events_are_capped(server):
    store, lines = server(), tuple(LoggedEvent(0, "said", str(n)) for n in range(1200))
    await store.add(replace(live("a"), events=EventPage(5, lines)))
    assert (await store.get("a")).events == EventPage(205, lines[200:])


async def test_retention_goes_by_age_and_count_and_takes_the_texts_too(file, server):
    earlier = server()
    await keep(earlier, live("stale", at=NOW - 15 * DAY))
    for number in range(3):
        await keep(earlier, live(f"run-{number}", at=NOW + number))
    assert await listed(earlier) == ["run-2", "run-1", "run-0"]
    earlier.database.close()
    later = server(keep_runs=2)
    later.apply_retention()
    later.database.close()
    assert await listed(server()) == ["run-2", "run-1"]
    assert sql(file, "SELECT count(*) FROM requests JOIN states") == [(4,)]


async def test_pruning_spares_every_servers_live_runs_and_a_dry_run_spares_all(server):
    store, other = server(), server()
    await other.add(live("running", at=NOW - 9 * DAY))
    await keep(store, live("old", at=NOW - 9 * DAY))
    await keep(store, live("new"))
    assert await store.prune(NOW - DAY, dry_run=True) == ["old"]
    assert await listed(store) == ["new", "old", "running"]
    assert await store.prune(NOW - DAY, dry_run=False) == ["old"]
    assert await listed(store) == ["new", "running"]


async def test_a_blocked_write_holds_up_neither_the_loop_nor_reads(file, server):
    store = server()
    await store.add(live("a"))
    with closing(sqlite3.connect(file, isolation_level=None)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(store.finish, ended(live("a")))
            await anyio.wait_all_tasks_blocked()
            assert await listed(store, finished=False) == ["a"]
            blocker.rollback()
    assert await listed(store, finished=True) == ["a"]


async def test_a_result_that_found_no_room_is_written_once_there_is(server):
    journal, other, clock, background = server(), server(), FakeClock(), Background()
    store = RetryingStore(journal, clock, background)
    large = ended(live("a", "s"), output="x" * 10**6)

    async def allow_pages(count):
        await journal.database.write(lambda db: db.execute(f"PRAGMA max_page_count = {count}"))

    async with background.running():
        await store.add(live("a", "s"))
        await allow_pages(50)
        await store.finish(large)
        kept = await store.get("a")
        (warning,) = kept.result.warnings
        assert "full" in warning
        assert kept == replace(large, result=large.result.with_warning(warning))
        assert (await store.last_on_session("claude", "s")).status == "succeeded"
        await store.add(live("follow-up", "s"))

        await allow_pages(9999)
        clock.advance(RETRY_SECONDS)
        await other.wait_for_result("a")
    assert await other.get("a") == await store.get("a") == large
