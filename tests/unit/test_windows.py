"""Runs in terminal windows, and what the next server makes of them, on the fakes."""

from contextlib import asynccontextmanager

import pytest

from agentnave.adapters.fake.terminal import FakeMultiplexer, FakeTui
from agentnave.application.terminal.channel import LOOK_SECONDS
from agentnave.domain import events as ev
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.record import CHANGES_UNKNOWN_AFTER_RESTART
from tests.unit.world import anything_as, world

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def server_for(windows):
    multiplexer = FakeMultiplexer(windows)
    adapters = {"multiplexer": multiplexer, "tuis": anything_as(FakeTui("claude"))}
    async with world(adapters=adapters, toolsets=frozenset({"terminal"})) as server:
        await server.container.windows().refresh()
        yield server
    multiplexer.leave()


async def look_a_few_times(server):
    for _ in range(6):
        await server.advance(LOOK_SECONDS)


async def test_queued_messages_and_earlier_answers_outlast_the_server():
    windows = []
    async with server_for(windows) as first:
        run = await first.start("one", terminal=True)
        await look_a_few_times(first)
        for message in ("two", "three"):
            assert (await first.send(run, message)).delivery == "queued"
        [window] = windows
        window.reply("first answer")
        await look_a_few_times(first)
    assert window.prompts == ["one", "two"]
    window.reply("second answer")

    async with server_for(windows) as second:
        await look_a_few_times(second)
        window.reply("third answer")
        await look_a_few_times(second)
        result = await second.result(run)

    assert window.prompts == ["one", "two", "three"]
    assert (result.earlier_outputs, result.output) == (
        ("first answer", "second answer"),
        "third answer",
    )
    assert result.warnings == (CHANGES_UNKNOWN_AFTER_RESTART,)


async def test_a_message_that_an_interrupt_dropped_does_not_come_back_with_the_next_server():
    windows = []
    async with server_for(windows) as first:
        run = await first.start("one", terminal=True)
        await look_a_few_times(first)
        await first.send(run, "old plan")
        first.container.background().spawn(lambda: first.send(run, "stop", interrupt=True))
        await look_a_few_times(first)
    [window] = windows

    async with server_for(windows) as second:
        window.reply("stopped")
        await look_a_few_times(second)
        result = await second.result(run)

    assert (window.prompts, result.output) == (["one", "stop"], "stopped")
    assert any("old plan" in warning for warning in result.warnings)


async def test_a_window_that_a_live_server_holds_is_left_alone():
    windows = []
    async with server_for(windows) as first:
        run = await first.start("one", terminal=True)
        await look_a_few_times(first)
        async with server_for(windows) as second:
            assert second.container.registry().live == {}
        await first.services.canceller.cancel(run)

    assert [(window.is_alive, window.is_discarded) for window in windows] == [(False, True)]


async def test_a_cancelled_run_has_the_command_that_began_after_the_last_look():
    windows = []
    async with server_for(windows) as server:
        run = await server.start("one", terminal=True)
        await look_a_few_times(server)
        [window] = windows
        window.report(ev.ToolStarted(FakeTui("claude").profile.shell_tool, "make clean", "call-1"))
        window.report(ev.Failed(Failure(Reason.UNKNOWN, "Terminated")))
        await server.services.canceller.cancel(run)
        result = await server.result(run)

    assert (result.status, result.commands.last.command) == ("cancelled", "make clean")
    assert "Terminated" not in repr(result)
