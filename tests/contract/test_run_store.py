"""What both stores promise."""

from contextlib import closing
from dataclasses import replace

import anyio
import pytest

from agentnave.adapters.stores.memory import MemoryStore
from agentnave.adapters.stores.sqlite.database import Database
from agentnave.adapters.stores.sqlite.store import Retention, SqliteStore
from agentnave.domain.errors import RequestError, SessionBusy
from agentnave.domain.usage import Usage, UsageTotals
from tests.support.records import NOW, WITH_EVERY_FIELD, ended, keep, listed, live

pytestmark = pytest.mark.anyio

ROOM = 5


@pytest.fixture(params=["memory", "journal"])
def store(request, tmp_path):
    if request.param == "memory":
        yield MemoryStore(max_results=ROOM)
        return
    with closing(Database(tmp_path)) as database:
        yield SqliteStore(database, Retention(runs=ROOM, days=14), lambda: NOW)


async def test_a_record_comes_back_exactly(store):
    running = replace(WITH_EVERY_FIELD, result=None)
    await store.add(running)
    assert await store.get(running.id) == running
    await store.finish(WITH_EVERY_FIELD)
    assert repr(await store.get(running.id)) == repr(WITH_EVERY_FIELD)
    assert (await store.page(finished=None, limit=1, cursor=None)).runs == [
        WITH_EVERY_FIELD.summary
    ]
    assert await store.get("unknown \ud800") is None


async def test_a_result_is_kept_even_if_the_run_was_never_added(store):
    await store.finish(ended(live("a")))
    assert await store.get("a") == ended(live("a"))


async def test_a_discarded_run_leaves_no_trace_but_a_finished_one_stays(store):
    await store.add(live("never started", "session"))
    await keep(store, live("over"))
    store.discard("never started")
    store.discard("over")
    await store.add(live("next", "session"))
    assert await listed(store) == ["next", "over"]


async def test_a_note_updates_a_live_run_and_nothing_else(store):
    await store.add(live("running"))
    await keep(store, live("over"))
    for run_id in ("running", "over", "unknown"):
        store.note(replace(live(run_id), partial_text="so far"))
    await store.add(live("a later write"))
    assert (await store.get("running")).partial_text == "so far"
    assert await store.get("over") == ended(live("over"))
    assert await store.get("unknown") is None


async def test_a_session_has_one_live_run(store):
    await store.add(live("holder"))
    store.note(live("holder", "s"))
    with pytest.raises(SessionBusy) as refusal:
        await store.add(live("second", "s"))
    assert refusal.value.holder_id == "holder"
    assert await store.get("second") is None

    await store.add(live("other provider", "s", provider="codex"))
    await store.add(live("other machine", "s", remote="build1"))
    await store.finish(ended(live("holder", "s")))
    await store.add(live("second", "s"))
    assert (await store.last_on_session("claude", "s")).id == "second"
    assert await store.last_on_session("grok", "s") is None


async def test_of_many_starts_on_one_session_exactly_one_wins(store):
    refused = []

    async def start(run_id):
        try:
            await store.add(live(run_id, "s"))
        except SessionBusy as refusal:
            refused.append(refusal.holder_id)

    async with anyio.create_task_group() as tasks:
        for number in range(20):
            tasks.start_soon(start, f"run-{number}")
    assert refused == await listed(store) * 19


async def test_a_wait_lasts_until_the_result_is_there(store):
    await store.wait_for_result("unknown")
    await store.add(live("a"))
    seen = []

    async def wait():
        await store.wait_for_result("a")
        seen.append(await store.get("a"))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(wait)
        await anyio.wait_all_tasks_blocked()
        await store.finish(ended(live("a")))
    assert seen == [ended(live("a"))]


async def test_pages_run_newest_first_and_hold_still_as_runs_arrive(store):
    for run_id in "abcd":
        await store.add(live(run_id))
    await store.finish(ended(live("b")))
    first = await store.page(finished=None, limit=2, cursor=None)
    await store.add(live("e"))
    second = await store.page(finished=None, limit=2, cursor=first.next_cursor)
    assert [run.id for run in [*first.runs, *second.runs]] == list("dcba")
    assert second.next_cursor is None
    assert await listed(store, finished=True) == ["b"]
    assert await listed(store, finished=False) == list("edca")


@pytest.mark.parametrize("cursor", ["", "7", "before--1", "before-" + "9" * 30])
async def test_a_made_up_cursor_is_refused(store, cursor):
    with pytest.raises(RequestError, match="cursor"):
        await store.page(finished=None, limit=2, cursor=cursor)


async def test_totals_cover_finished_runs_and_say_what_is_incomplete(store):
    assert await store.usage() == UsageTotals(Usage())
    await store.add(live("running"))
    await keep(store, live("a"), num_turns=1, total_cost_usd=0.1, input_tokens=5)
    await keep(store, live("b"), num_turns=2, total_cost_usd=0.2)
    assert await store.usage() == UsageTotals(
        Usage(3, 0.3, 5), ("input_tokens", "cached_input_tokens", "output_tokens")
    )


async def test_recent_runs_are_those_of_one_provider_in_one_place(store):
    for run_id in "abc":
        await store.add(live(run_id, cwd="/caf\udce9"))
    await store.add(live("elsewhere"))
    await store.add(live("remote", cwd="/caf\udce9", remote="build1"))
    await store.add(live("codex", cwd="/caf\udce9", provider="codex"))
    assert [run.id for run in await store.recent_in("claude", "/caf\udce9", None, 2)] == ["c", "b"]


async def test_sent_results_go_before_unsent_ones_and_live_runs_never(store):
    await store.add(live("running", at=NOW - 10**8))
    await keep(store, live("unsent"))
    for number in range(1, 10):
        await keep(store, live(f"sent-{number}", at=NOW + number))
        store.mark_sent(f"sent-{number}")
    kept = await listed(store)
    assert kept[:4] == ["sent-9", "sent-8", "sent-7", "sent-6"]
    assert kept[-2:] == ["unsent", "running"]
    assert "sent-4" not in kept
