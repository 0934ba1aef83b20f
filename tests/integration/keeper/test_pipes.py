"""No pipe can block a run, a stop or the event loop."""

import asyncio

import pytest

from agentnave.domain.failure import Exit
from tests.support.launching import first_line, living, read_all, until

pytestmark = pytest.mark.anyio
MIB = 1024 * 1024


@pytest.mark.parametrize("program", ["deaf", "closes_stdin"])
async def test_an_unread_prompt_does_not_hold_a_gentle_stop_up(site, program):
    process = await site.start(program)
    pids = await first_line(process)

    process.write(b"x" * 8 * MIB)

    assert await process.stop(gently=True) == Exit(signal="SIGTERM")
    assert living(pids) == []


async def test_megabytes_of_stderr_arrive_whole_with_the_answer(site):
    process = await site.start("flood", "2", "20")

    stdout, stderr = await read_all(process)

    assert stdout == b"done"
    assert stderr == bytes(range(256)) * 4096 * 20


async def test_stdout_never_overtakes_stderr(plain_site):
    process = await plain_site.start("complains")
    seen = [0, 0]

    while output := await process.read():
        seen[output.is_stderr] += len(output.data)
        assert seen[False] <= seen[True]

    assert seen == [5000, 5000]


async def test_unread_output_holds_the_cli_back_and_a_stop_needs_no_reader(site):
    held = site.root / "held"
    process = await site.start("floods_until_held", str(held))
    pids = await first_line(process)

    await until(held.exists)

    assert int(held.read_text()) < 4 * MIB
    assert await process.stop() == Exit(signal="SIGTERM")
    assert living(pids) == []


async def test_what_a_cli_says_as_it_is_stopped_stays_readable(site):
    process = await site.start("farewell", "0")
    await first_line(process)

    assert await process.stop() == Exit(code=0)
    assert await read_all(process) == (b"done", b"")


async def test_output_kept_during_a_stop_is_bounded_and_is_the_last_of_it(plain_site, monkeypatch):
    monkeypatch.setattr("agentnave.adapters.posix.process._KEPT_WHILE_STOPPING", MIB)
    process = await plain_site.start("farewell", "4")
    await first_line(process)

    await process.stop()

    stdout, _ = await read_all(process)
    assert len(stdout) <= MIB
    assert stdout.endswith(b"\xffdone")


async def test_every_read_of_a_flood_lets_other_work_run(plain_site):
    process = await plain_site.start("flood", "1", "8")
    loop, turns, reads = asyncio.get_running_loop(), [], 0

    loop.call_soon(turns.append, None)
    while await process.read():
        reads += 1
        assert len(turns) == reads
        loop.call_soon(turns.append, None)

    assert reads >= 8 * 16
