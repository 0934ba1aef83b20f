"""What is reported of the commands that an agent ran."""

import json

import pytest

from agentnave.domain import events as ev
from agentnave.domain.access import Access
from agentnave.domain.command_log import CommandLog
from agentnave.domain.errors import RequestError
from agentnave.domain.evidence import CommandSummary, LastCommand
from agentnave.domain.text import json_size
from agentnave.domain.views import View
from tests.unit.world import world

pytestmark = pytest.mark.anyio

KEY = "k3y-9f8e7d6c5b4a"


def starts(command, call_id="1"):
    return ev.ToolStarted("execute", command, call_id)


def ends(call_id="1", **fields):
    return ev.ToolEnded("execute", call_id, **fields)


async def pages_of(w, run, room=10_000):
    pages, cursor = [], None
    while True:
        page = await w.services.reader.read(run, View.COMMANDS, cursor, room)
        assert json_size(page.text) <= room
        pages.append(page.text)
        if (cursor := page.next_cursor) is None:
            return pages


async def finish(w, run):
    w.agent.reply("done")
    await w.settle()
    (report,) = await w.services.waiter.wait([run], 3600)
    return report.result, list(map(json.loads, "".join(await pages_of(w, run)).splitlines()))


async def outcomes(*events, **task):
    async with world() as w:
        run = await w.start(**task)
        w.agent.emit(*events)
        result, lines = await finish(w, run)
    return result.commands, [(line["command"], line["exit_code"]) for line in lines]


async def test_a_run_with_no_command_has_no_summary():
    assert await outcomes(ev.ToolStarted("read", "a"), ev.ToolEnded("read")) == (None, [])


async def test_an_unknown_exit_code_is_null_and_only_a_known_failure_counts():
    summary, listed = await outcomes(
        *(starts("a"), ends(exit_code=0), starts("b"), ends(exit_code=2)),
        *(starts("c"), ends(failed=True), starts("d"), ends()),
    )

    assert listed == [("a", 0), ("b", 2), ("c", None), ("d", None)]
    assert summary == CommandSummary(4, 2, LastCommand("d", None))


async def test_the_sandboxs_exit_code_goes_to_the_command_that_it_names():
    _, listed = await outcomes(
        *(starts("make  a", "1"), starts("bash -c 'make b'", "2"), starts("other", "3")),
        *(ev.CommandExited("make b", 3, 1), ev.CommandExited("make a", 0, 1)),
        *(ev.CommandExited("from the background", 9, 1), ends("1"), ends("2"), ends("3")),
    )

    assert listed == [("make  a", 0), ("bash -c 'make b'", 3), ("other", None)]


async def test_an_exit_code_that_could_be_of_either_of_two_commands_goes_to_neither():
    start = "x" * 300
    exit = ev.CommandExited(start, 0, 1)

    _, listed = await outcomes(starts(f"{start}a", "1"), starts(f"{start}b", "2"), exit)

    assert [code for _, code in listed] == [None, None]


async def test_a_command_that_never_ran_is_not_listed_and_one_cut_short_is():
    _, listed = await outcomes(
        *(ev.ToolDenied("execute", "early"), starts("early", "0")),
        *(starts("denied", "1"), ev.ToolDenied("execute", "denied"), starts("cut short", "2")),
        *(starts("unanswered", "3"), ev.ApprovalRequested("r", "execute", "unanswered")),
    )

    assert listed == [("cut short", None)]


async def test_the_wait_for_an_approval_is_no_part_of_the_duration():
    async with world() as w:
        run = await w.start(access=Access.ASK)
        w.agent.emit(starts("make"), ev.ApprovalRequested("r", "execute", "make"))
        await w.advance(60)
        await w.services.approver.answer(run, (await w.snapshot(run)).approval.request_id, True)
        await w.advance(2)
        w.agent.emit(ends(output="built"))

        _, lines = await finish(w, run)

    assert lines == [{"command": "make", "exit_code": None, "seconds": 2, "output": "built"}]


async def test_a_command_is_whole_and_its_output_keeps_both_ends_with_no_secret():
    command = f"echo {KEY} " + 'é"\n' * 5000
    async with world(environ={"A_TOKEN": KEY}) as w:
        run = await w.start()
        w.agent.emit(starts(command), ends(output=f"first {KEY}{'.' * 50_000}last"))
        result, (line,) = await finish(w, run)

        assert "".join(await pages_of(w, run, 500)) == "".join(await pages_of(w, run, 10**6))

    assert line["command"] == command.replace(KEY, "[redacted]")
    assert line["output"].startswith("first [redacted]") and line["output"].endswith("last")
    assert len(line["output"]) <= 2000 and len(result.commands.last.command) == 100
    assert KEY not in repr(result)


async def test_a_live_run_is_read_on_from_where_the_last_page_ended():
    async with world() as w:
        run, read = await w.start(), w.services.reader.read
        w.agent.emit(*(event for n in range(300) for event in (starts(f"step {n}"), ends())))
        await w.settle()
        first = await read(run, View.COMMANDS, None, 10**6)
        w.agent.emit(starts("later"), ends())
        await w.settle()

        second = await read(run, View.COMMANDS, first.next_cursor, 10**6)

        assert (first.text.count("\n"), json.loads(second.text)["command"]) == (300, "later")
        await finish(w, run)
        assert all(page.endswith("\n") for page in await pages_of(w, run, 1000))


async def test_the_diff_of_a_live_or_untracked_run_says_why_there_is_none():
    async with world() as w:
        run = await w.start()
        with pytest.raises(RequestError, match="wait_agent"):
            await w.services.reader.read(run, View.DIFF, None, 1000)
        await finish(w, run)
        with pytest.raises(RequestError, match="Git work tree"):
            await w.services.reader.read(run, View.DIFF, None, 1000)


def test_an_end_that_comes_after_the_turn_was_cut_off_is_no_second_command():
    log = CommandLog()
    log.on_start(starts("sleep 100"), 0)
    log.end_turn(5)
    log.on_end(ends(output="aborted"), 6)
    log.on_end(ends("never started", exit_code=1), 7)

    listed = [(one.command, one.exit_code) for one in log.take_unsaved()]
    assert listed == [("sleep 100", None), ("", 1)]
