"""Waiting, cancelling, and what a result carries."""

import anyio
import pytest

from agentnave.adapters.fake.agent import FakeAgent
from agentnave.adapters.fake.launcher import FakeLauncher
from agentnave.adapters.stores.memory import MemoryStore
from agentnave.application.ports.changes import Changes
from agentnave.application.ports.store import StoreError
from agentnave.application.running import supervisor
from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.views import View
from tests.unit.world import world

pytestmark = pytest.mark.anyio

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


async def waited(w, ids, during, seconds=60, **options):
    """The reports of a wait that must return because of what `during` does."""
    reports = []

    async def wait():
        reports.extend(await w.services.waiter.wait(ids, seconds, **options))

    async with anyio.create_task_group() as group:
        group.start_soon(wait)
        await w.settle()
        assert reports == []
        await during()
        await w.settle()
        group.cancel_scope.cancel()
    assert reports
    return reports


async def test_an_expired_wait_leaves_the_run_going_and_silence_ends_nothing():
    async with world() as w:
        run = await w.start()
        w.agent.emit(ev.ToolStarted("Bash", "make\n  test"))
        (report,) = await waited(w, [run], lambda: w.advance(900), seconds=900)
        snapshot = report.snapshot
        assert (snapshot.phase, snapshot.last_event_age_ms) == ("running", 900_000)
        assert (snapshot.last_action, snapshot.tool_calls) == ("tool: Bash make test", 1)


async def test_a_wait_for_any_returns_with_the_first_and_a_wait_for_all_with_the_last():
    async with world() as w:
        runs = [await w.start() for _ in range(3)]

        async def finish(*agents):
            for agent in agents:
                agent.reply("done")
                await w.settle()

        reports = await waited(w, runs, lambda: finish(w.agents[1]), for_all=False)
        assert [bool(report.result) for report in reports] == [False, True, False]
        reports = await waited(w, runs, lambda: finish(w.agents[0], w.agents[2]))
        assert all(report.result for report in reports)


async def test_progress_follows_actions_and_beats_in_silence():
    async with world() as w:
        run, heard = await w.start(), []

        async def on_progress(reports):
            heard.append((w.clock.now(), reports[0].snapshot.last_action))

        async def work():
            w.agent.emit(ev.ToolStarted("Read", "a"))
            for _ in range(11):
                await w.advance(1)
            w.agent.reply("done")

        await waited(w, [run], work, on_progress=on_progress)
        assert heard[:2] == [(0, "tool: Read a"), (10, "tool: Read a")]


async def test_retrying_shows_while_it_lasts_and_is_remembered_as_a_limit():
    async with world() as w:
        run = await w.start()
        w.agent.emit(retrying := ev.Retrying(Reason.RATE_LIMITED, 2))
        assert (await w.snapshot(run)).retrying == retrying
        w.agent.emit(ev.Said("Back."))
        assert (await w.snapshot(run)).retrying is None
        w.agent.reply("done")
        assert (await w.result(run)).status == "succeeded"
        await w.advance(5)
        limit = (await w.services.inspector.inspect("claude")).last_limit
        assert (limit.reason, limit.seconds_ago) == ("rate_limited", 5)


async def test_cancelling_a_finished_run_keeps_its_result():
    async with world() as w:
        run, result = await w.run()
        assert (await w.services.canceller.cancel(run)).result == result


async def test_a_cli_that_fails_and_never_ends_its_turn_is_stopped():
    async with world() as w:
        run = await w.start()
        w.agent.emit(ev.Failed(Failure(Reason.QUOTA_EXHAUSTED, "spent")))
        await w.advance(5)
        assert ((await w.result(run)).error.reason, w.alive) == ("quota_exhausted", [])


async def test_a_defect_in_a_driver_fails_one_run_and_leaves_no_process():
    async with world(lambda agent, text: 1 / len(text.strip("!"))) as w:
        broken, sound = await w.start("!"), await w.start()
        assert (await w.result(broken)).error.code == "supervision_lost"
        assert (await w.snapshot(sound)).phase == "running"
        assert w.alive == [w.agents[1]]


async def test_leaving_ends_running_and_queued_runs():
    async with world(max_concurrent=1) as w:
        runs = [await w.start(), await w.start()]
    assert [(await w.result(run)).status for run in runs] == ["cancelled", "cancelled"]
    assert len(w.agents) == 1


async def test_the_answer_is_checked_against_the_schema():
    async with world() as w:
        _, good = await w.run('```json\n{"n": 1}\n```', output_schema=SCHEMA)
        assert (good.status, good.structured_json) == ("succeeded", '{"n":1}')
        _, bad = await w.run('{"n": "one"}', output_schema=SCHEMA)
        assert (bad.error.reason, bad.output) == ("schema_mismatch", '{"n": "one"}')
        assert "$.n" in bad.error.message
        _, prose = await w.run("One.", output_schema=SCHEMA)
        assert (prose.error.reason, prose.structured_json) == ("schema_mismatch", None)


async def test_changed_files_are_tracked_unless_read_only_and_sharing_is_a_warning():
    class Tracker:
        roots = ("/project",)
        found = Changes(("a.py",), 1, 0)
        held = 0

        async def baseline(self, cwd, remote, run_ids, for_undo):
            self.held += 1
            return self

        async def changes(self, write_diff):
            return self.found

        async def keep_for_undo(self, run_id, problem):
            pass

        def close(self):
            self.held -= 1

    tracker, far = Tracker(), FakeLauncher(FakeAgent)
    async with world(adapters={"changes": tracker, "remotes": {"far": far}}) as w:
        w.launcher.git_repositories.add("/project")
        far.git_repositories.add("/project")
        _, alone = await w.run()
        assert (alone.changed_files, alone.warnings) == (("a.py",), ())
        other = await w.start()
        assert (await w.run(access=Access.READ_ONLY))[1].changed_files is None
        [warning] = (await w.run())[1].warnings
        assert other in warning and "cannot be told apart" in warning

        tracker.found = Changes(("a.py", "big"), 1, 0, ("big",), ("too large",))
        _, elsewhere = await w.run(remote="far")
        assert elsewhere.warnings == (
            "The diff leaves out 1 of the changed files: big (too large).",
        )

    assert tracker.held == 0
    cut_off = (await w.container.store().get(other)).result
    assert cut_off.changed_files is None
    assert "changed_files is unknown: the server stopped" in cut_off.warnings[0]


async def test_a_result_that_cannot_be_stored_still_arrives():
    class Full(MemoryStore):
        async def finish(self, record):
            raise StoreError("disk full")

    async with world(adapters={"store": Full()}) as w:
        _, result = await w.run()
        assert result.output == "answer"
        assert "disk full" in result.warnings[0]


@pytest.mark.parametrize("step", ["store", "verdict"])
async def test_a_defect_while_one_result_is_made_or_stored_harms_no_other_run(step, monkeypatch):
    def breaks_once(*arguments):
        monkeypatch.undo()
        raise RecursionError

    async with world() as w:
        other = await w.start()
        owner, name = (MemoryStore, "finish") if step == "store" else (supervisor, "result_of")
        monkeypatch.setattr(owner, name, breaks_once)
        run, result = await w.run()
        if step == "store":
            assert (result.output, "RecursionError" in result.warnings[0]) == ("answer", True)
        else:
            assert (result.error.code, result.output) == ("supervision_lost", "")
        assert (await w.send(run, "go on")).delivery == "resumed"
        w.agents[0].reply("unharmed")
        assert (await w.result(other)).output == "unharmed"


async def read_whole(w, run, view, room):
    text, cursor = "", None
    while True:
        page = await w.services.reader.read(run, view, cursor, room)
        text, cursor = text + page.text, page.next_cursor
        if cursor is None:
            return text


async def test_pages_join_up_to_the_exact_whole():
    answer = 'é"\\\n\x01😀' * 500
    async with world() as w:
        run, _ = await w.run(answer)
        assert await read_whole(w, run, View.OUTPUT, 100) == answer
        assert await read_whole(w, run, View.EVENTS, 50) == await read_whole(
            w, run, View.EVENTS, 9999
        )


async def test_the_event_log_keeps_the_latest_events_and_says_what_it_dropped():
    async with world() as w:
        run = await w.start()
        w.agent.emit(*(ev.ToolStarted("Read", str(n)) for n in range(limits.LOGGED_EVENTS + 9)))
        w.agent.process.end(Exit(code=1))
        await w.settle()
        lines = (await read_whole(w, run, View.EVENTS, 5000)).splitlines()
        assert lines[:2] == ["[11 earlier events were not kept]", "0.0s tool: Read 10"]
        assert lines[-1] == "0.0s finished: failed"


async def test_a_tool_calls_end_is_an_event_with_its_exit_code_and_both_ends_of_its_output():
    async with world() as w:
        run = await w.start()
        output = "first\n" + "middle\n" * 9999 + "2 failed"
        w.agent.emit(ev.ToolStarted("sh", "make", "c1"), ev.ToolEnded("sh", "c1", True, 3, output))
        w.agent.emit(ev.ToolEnded("Read", failed=True))
        assert (await w.snapshot(run)).last_action == "tool: sh make"
        w.agent.reply("done")
        _, start, end, unknown, *_ = [event async for event in w.services.reader.follow(run)]
    assert (start.kind, start.tool, start.call_id) == ("tool", "sh", "c1")
    assert (end.kind, end.call_id, end.exit_code) == ("tool_end", "c1", 3)
    assert (end.output[:6], end.output[-8:], len(end.output)) == ("first\n", "2 failed", 299)
    assert end.line.startswith("0.0s tool_end: sh exit 3: first middle")
    assert end.line.endswith("middle 2 failed")
    assert (unknown.text, unknown.exit_code) == ("Read failed", None)


async def test_secrets_stay_out_of_snapshots_events_and_stderr():
    async with world(environ={"SOME_API_KEY": "very-secret-value"}) as w:
        run = await w.start("use very-secret-value")
        w.agent.process.print(b"key very-secret-value\n", to_stderr=True)
        w.agent.emit(ev.ApprovalRequested("1", "Bash", "curl -u very-secret-value"))
        seen = [repr(await w.snapshot(run))]
        w.agent.process.end(Exit(code=1))
        seen.append(repr(await w.result(run)))
        seen += [await read_whole(w, run, v, 999) for v in set(View) - {"screen", "log", "diff"}]
        assert "very-secret-value" not in "".join(seen)
        assert "key [redacted]" in seen[1]
