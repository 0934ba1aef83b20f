"""However a run ends, its processes end, and no others."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from agentnave.application.ports.launcher import PrivateFile
from agentnave.domain.failure import Exit
from tests.support.launching import TINY_PROGRAMS, first_line, living, parent_of, until

pytestmark = pytest.mark.anyio
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or a subreaper")

OWNER = """
import anyio, json, pathlib, sys
from agentnave.application.ports.launcher import PrivateFile
from tests.support import launching

async def main():
    site = launching.Site(pathlib.Path(sys.argv[1]), getattr(launching, sys.argv[2]))
    process = await site.start("unruly", PrivateFile("policy", "text"))
    process.write(b"never read" * 500_000)
    print(json.dumps(await launching.first_line(process)), flush=True)
    await anyio.sleep(300)

anyio.run(main)
"""


async def test_nothing_outlives_a_launcher_whose_process_group_is_killed(site):
    command = [sys.executable, "-c", OWNER, site.work, "portable" if site.is_portable else "local"]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, start_new_session=True
    ) as owner:
        try:
            pids = json.loads(owner.stdout.readline())
            pids.append(parent_of(pids[0]))
            assert os.listdir(site.work / "tmp")
        finally:
            os.killpg(owner.pid, signal.SIGKILL)

    await until(lambda: not living(pids))
    assert os.listdir(site.work / "tmp") == []


async def test_a_cli_killed_from_outside_gives_the_signal_and_leaves_nothing(site):
    process = await site.start("leaves", "session", "orphan")
    [child] = await first_line(process)
    cli = next(pid for pid in site.processes() if pid != child)

    os.kill(cli, signal.SIGKILL)

    assert await process.read() is None
    assert ((await process.stop()).signal, living([child])) == ("SIGKILL", [])


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
async def test_a_keeper_asked_to_end_cleans_up_first_and_names_the_signal(site, name):
    process = await site.start("family", PrivateFile("policy", "text"))
    pids = await first_line(process)

    os.kill(parent_of(pids[0]), getattr(signal, name))

    assert await process.read() is None
    assert name in (await process.stop()).lost
    assert (living(pids), os.listdir(site.tmp)) == ([], [])


async def test_stopped_processes_and_a_stopped_keeper_still_yield_to_sigterm(site):
    process = await site.start("family")
    pids = await first_line(process)
    for pid in (parent_of(pids[0]), *pids):
        os.kill(pid, signal.SIGSTOP)

    ended = await process.stop()

    assert (ended.signal, ended.lost, living(pids)) == ("SIGTERM", None, [])


@linux_only
async def test_a_subreaper_holds_an_orphan_that_left_its_session_and_environment(plain_site):
    process = await plain_site.start("leaves", "session", "orphan", "bare", "stubborn")
    [pid] = await first_line(process)

    assert await process.stop(gently=True) == Exit(code=0, leftovers=(f"sleep (pid {pid})",))
    assert living([pid]) == []


@linux_only
async def test_such_an_orphan_is_found_even_after_its_keeper_is_killed(plain_site):
    process = await plain_site.start("leaves", "session", "orphan", "bare")
    [pid] = await first_line(process)

    os.kill(parent_of(pid), signal.SIGKILL)

    assert "SIGKILL" in (await process.stop()).lost
    assert living([pid]) == []


async def test_a_child_with_no_marker_is_remembered_from_while_its_parent_lived(site):
    process = await site.start("leaves", "session", "bare")
    [pid] = await first_line(process)

    assert await process.stop(gently=True) == Exit(code=0, leftovers=(f"sleep (pid {pid})",))
    assert living([pid]) == []


@linux_only
async def test_background_children_are_named_but_the_clis_helpers_are_not(site):
    process = await site.start("with_helpers")
    leftovers, helpers = await first_line(process)

    ended = await process.stop(gently=True)

    assert set(ended.leftovers) == {f"sleep (pid {pid})" for pid in leftovers}
    assert living(leftovers + helpers) == []


@pytest.mark.parametrize("exits_on_eof", [True, False])
async def test_a_cli_that_never_exits_is_signalled_and_only_its_leftovers_named(site, exits_on_eof):
    process = await site.start("family", exits_on_eof=exits_on_eof)
    pids = await first_line(process)

    ended = await process.stop(gently=True)

    assert (ended.signal, living(pids)) == ("SIGTERM", [])
    assert set(ended.leftovers) == {f"sleep (pid {pid})" for pid in pids[2:]}


async def test_children_started_during_the_stop_are_ended_too(site):
    listing = site.root / "children"
    process = await site.start("forks_on", str(listing))
    await first_line(process)

    ended = await process.stop()

    assert (ended.survivors, site.processes()) == ((), [])
    assert living(map(int, listing.read_text().split())) == []


async def test_other_runs_and_bystanders_are_never_signalled(site):
    launcher = site.launcher()
    other = await site.start("family", launcher=launcher, invocation_id=f"{site.id}-other")
    spared = await first_line(other)
    mentions_the_marker = [
        sys.executable,
        TINY_PROGRAMS,
        "describe",
        f"AGENTNAVE_INVOCATION={site.id}",
    ]
    with subprocess.Popen(
        mentions_the_marker, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as own:
        spared.append(own.pid)
        for kill_the_keeper in (False, True):
            process = await site.start("family", launcher=launcher, invocation_id=site.id)
            pids = await first_line(process)
            if kill_the_keeper:
                os.kill(parent_of(pids[0]), signal.SIGKILL)
            await process.stop()

            assert (living(pids), living(spared)) == ([], spared)
        own.communicate()


async def test_a_launch_cancelled_at_any_step_leaves_nothing(site):
    cancelled = 0
    for with_spare in (False, True):
        launcher = site.launcher()
        for turns in range(4):
            if with_spare:
                await site.spare_keeper(launcher)
            launch = asyncio.create_task(
                site.start("deaf", PrivateFile("a", ""), launcher=launcher)
            )
            for _ in range(turns):
                await anyio.lowlevel.checkpoint()
            launch.cancel()
            try:
                await (await launch).stop()
            except asyncio.CancelledError:
                cancelled += 1

            assert (site.processes(), os.listdir(site.tmp)) == ([], [])
    assert cancelled >= 4
