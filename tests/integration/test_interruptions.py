"""A server that is paused, a journal that is deleted, and a start that is cancelled."""

import asyncio
import os
import shutil
import signal

import anyio
import pytest

import agentnave
from agentnave.adapters.stores.sqlite import rows
from agentnave.domain.views import View
from tests.support.journal import SharedJournal, all_runs
from tests.support.server import PATIENCE
from tests.support.waiting import eventually, is_alive


@pytest.fixture
def journal(tmp_path):
    with SharedJournal(tmp_path) as shared:
        yield shared


def test_past_the_time_out_of_a_paused_server_an_answer_counts_and_work_stops(serve):
    server = serve()
    go, pids = server.work / "go", [server.work / name for name in ("answers", "works")]
    scripts = [f"wait_for({str(go)!r}); answer('in time')", "hang()"]
    runs = [
        server.begin(f"write({str(pid)!r}, os.getpid()); {script}", timeout_seconds=8)
        for pid, script in zip(pids, scripts, strict=True)
    ]
    eventually(lambda: all(pid.exists() for pid in pids))
    os.kill(server.process.pid, signal.SIGSTOP)
    try:
        go.touch()
        eventually(lambda: not any(is_alive(int(pid.read_text())) for pid in pids))
    finally:
        os.kill(server.process.pid, signal.SIGCONT)
    answered, stopped = map(server.result, runs)
    assert (answered["status"], answered["output"]) == ("succeeded", "in time")
    assert stopped["status"] == "timed_out"


@pytest.mark.parametrize("deleted", ["directory", "database", "all files"])
def test_results_are_kept_after_the_journal_was_deleted_under_a_server(journal, deleted):
    server, go = journal.serve(), journal.work / "go"
    server.run(**journal.task())
    live = server.start(**journal.task(f"wait_for({str(go)!r}); answer('was live')"))
    if deleted == "directory":
        shutil.rmtree(journal.state)
    else:
        for file in journal.state.glob("*3" if deleted == "database" else "journal*"):
            file.unlink()
    later = server.start(**journal.task(f"wait_for({str(go)!r}); answer('later')"))
    other = journal.serve()
    listed = dict.fromkeys((later, live) if deleted == "directory" else (later,), "running")
    eventually(lambda: {run["invocation_id"]: run["state"] for run in all_runs(other)} == listed)
    go.touch()
    results = [server.result(run) for run in (live, later)]
    server.close()
    assert [result["output"] for result in results] == ["was live", "later"]
    assert [other.result(run) for run in (live, later)] == results


@pytest.mark.anyio
@pytest.mark.parametrize("how", ["task", "scope"])
async def test_a_start_that_is_cancelled_while_it_is_written_leaves_no_trace_and_no_waiter(
    journal, monkeypatch, how
):
    loop, columns, scope = asyncio.get_running_loop(), rows.columns, anyio.CancelScope()
    waits = []

    def cancel_during_the_write(record):
        monkeypatch.undo()
        cancel = starting.cancel if how == "task" else scope.cancel
        asyncio.run_coroutine_threadsafe(wait_and(cancel, record.id), loop).result()
        return columns(record)

    async def wait_and(cancel, run):
        waits.append(asyncio.create_task(nave.wait(run)))
        await anyio.wait_all_tasks_blocked()
        cancel()

    async def start():
        with scope:
            return await nave.start("claude", "pass", cwd=journal.work, session_id="session")

    async with agentnave.open(journal.env()) as nave:
        monkeypatch.setattr(rows, "columns", cancel_during_the_write)
        starting = asyncio.create_task(start())
        await asyncio.wait([starting])
        assert starting.cancelled() or scope.cancelled_caught
        assert (await asyncio.wait_for(waits[0], PATIENCE)).result.status == "cancelled"
        again = await nave.start("claude", "pass", cwd=journal.work, session_id="session")
        assert (await nave.wait(again)).result.status == "succeeded"
    assert [run["invocation_id"] for run in all_runs(journal.serve())] == [again]


@pytest.mark.anyio
async def test_only_the_first_page_of_an_answer_loads_it_from_the_journal(journal, monkeypatch):
    loads, to_record = [], rows.to_record
    monkeypatch.setattr(rows, "to_record", lambda *row: loads.append(1) or to_record(*row))
    async with agentnave.open(journal.env()) as nave:
        run = await nave.start("claude", "answer('0123456789' * 5000)", cwd=journal.work)
        await nave.wait(run)
        loads.clear()
        text, cursor = "", "0"
        while cursor:
            page = await nave._services.reader.read(run, View.OUTPUT, cursor, 999)
            text, cursor = text + page.text, page.next_cursor
    assert (text, loads) == ("0123456789" * 5000, [1])
