"""Which keeper takes the next run, and that nothing of the run before reaches it."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agentnave.adapters.posix import launcher as local_launcher
from agentnave.adapters.posix.connection import Connection
from agentnave.adapters.posix.keeper import frames
from agentnave.adapters.posix.keeper.process_table import open_table
from agentnave.application.ports.launcher import LaunchSpec, PrivateFile
from agentnave.domain.failure import Exit, LaunchError
from tests.support import launching
from tests.support.launching import SHELL, first_line, living, parent_of, read_all, until
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only a subreaper is reused")


@pytest.fixture
def one_keeper(monkeypatch):
    """No second keeper starts while a run goes on, however slow the machine is."""
    monkeypatch.setattr(local_launcher, "_SPARE_DELAY", 300)


def children():
    return {entry.pid for entry in open_table().all() if entry.parent == os.getpid()}


async def keeper_of_a_run(site, launcher, command=":"):
    return int(await site.run(SHELL, "-c", f"echo $PPID; {command}", launcher=launcher))


async def test_a_spare_keeper_takes_the_next_run_and_a_dead_one_is_replaced(site, one_keeper):
    before = children()
    launcher = site.launcher()
    assert children() <= before

    spare = await site.spare_keeper(launcher)
    assert await keeper_of_a_run(site, launcher) == spare

    spare = await site.spare_keeper(launcher)
    os.kill(spare, signal.SIGKILL)
    await until(lambda: not living([spare]))
    assert await keeper_of_a_run(site, launcher) != spare


@linux_only
async def test_only_a_subreaper_takes_a_second_run(site, one_keeper):
    launcher = site.launcher()

    keepers = {await keeper_of_a_run(site, launcher) for _ in range(3)}

    assert len(keepers) == (3 if site.is_portable else 1)


@linux_only
async def test_nothing_of_a_run_reaches_the_next_under_the_same_keeper(plain_site, one_keeper):
    site, launcher = plain_site, plain_site.launcher()
    keeper = await site.spare_keeper(launcher)
    earlier = await site.start(
        "unruly", PrivateFile("policy", "hunter2"), launcher=launcher, env={"KEY": "hunter2"}
    )
    earlier.write(b"hunter2" * 500_000)
    pids = await first_line(earlier)
    assert parent_of(pids[0]) == keeper
    [folder] = os.listdir(site.tmp)
    earlier.set_deadline(0)
    await read_all(earlier)
    assert (await earlier.stop()).timed_out
    # Its standard three, and both ends of the pipe for signals.
    await until(lambda: len(os.listdir(f"/proc/{keeper}/fd")) == 5)

    command = 'read -r line; echo "$PPID $line ${KEY-unset} $0"'
    spec = LaunchSpec(("-c", command, PrivateFile("policy", "")))
    later = await launcher.launch(SHELL, spec, str(site.work), site.id)
    earlier.write(b"late\n")
    earlier.set_deadline(0)
    await earlier.stop()
    later.write(b"own\n")
    stdout, stderr = await read_all(later)

    *words, path = stdout.decode().split()
    assert (words, stderr, await later.stop()) == ([str(keeper), "own", "unset"], b"", Exit(code=0))
    assert folder not in path
    assert (living(pids), os.listdir(site.tmp)) == ([], [])


@linux_only
@pytest.mark.parametrize(
    "change",
    [
        "os.setpriority(os.PRIO_PROCESS, keeper, 19)",
        "resource.prlimit(keeper, resource.RLIMIT_FSIZE, (2**30, 2**30))",
        "open(f'/proc/{keeper}/oom_score_adj', 'w').write('999')",
        "os.sched_setscheduler(keeper, os.SCHED_BATCH, os.sched_param(0))",
        "signal.signal(15, lambda *_: os.kill(keeper, 15) or os._exit(0)); time.sleep(30)",
    ],
    ids=["priority", "limit", "oom score", "scheduler", "signal during the stop"],
)
async def test_a_keeper_that_its_run_has_touched_takes_no_other(plain_site, one_keeper, change):
    launcher = plain_site.launcher()
    before, _, after = change.partition("; ")
    # If the keeper has gone, the parent is a stranger, which does not lead this session.
    find = "keeper = os.getppid(); assert keeper == os.getsid(0) > 1"
    code = f"import os, resource, signal, time; {find}; {before}; print(keeper)"
    spec = LaunchSpec(("-uISc", f"{code}; {after}"))
    process = await launcher.launch(launching.PYTHON, spec, None, plain_site.id)
    keeper = await first_line(process)
    await process.stop()

    assert await keeper_of_a_run(plain_site, launcher) != keeper
    await until(lambda: not living([keeper]))


@linux_only
async def test_a_reused_keeper_that_is_killed_leaves_nothing(plain_site, one_keeper):
    launcher = plain_site.launcher()
    keeper = await keeper_of_a_run(plain_site, launcher)
    process = await plain_site.start(
        *("leaves", "session", "orphan", "bare"), launcher=launcher, env={"F": PrivateFile("f", "")}
    )
    [pid] = await first_line(process)
    assert parent_of(pid) == keeper

    os.kill(keeper, signal.SIGKILL)

    assert "SIGKILL" in (await process.stop()).lost
    assert (living([pid]), os.listdir(plain_site.tmp)) == ([], [])


async def test_one_spare_is_left_after_many_runs_at_once(site):
    before, launcher = children(), site.launcher()

    keepers = await asyncio.gather(*(keeper_of_a_run(site, launcher) for _ in range(4)))

    assert len(set(keepers)) == 4
    await until(lambda: len(children() - before) == 1)


OWNER = """
import anyio, pathlib, sys
from tests.support import launching

async def main():
    site = launching.Site(pathlib.Path(sys.argv[1]), launching.local)
    print(await site.spare_keeper(site.launcher()), flush=True)
    await anyio.sleep(300)

anyio.run(main)
"""


def test_a_spare_ends_with_a_killed_server(tmp_path):
    command = [sys.executable, "-c", OWNER, tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE) as owner:
        try:
            spare = int(owner.stdout.readline())
            assert living([spare])
        finally:
            owner.kill()

    eventually(lambda: not living([spare]))


@pytest.mark.parametrize("build", [launching.local, launching.through()], ids=["local", "remote"])
async def test_a_launch_that_arrives_with_its_stop_never_starts(tmp_path, monkeypatch, build):
    send = Connection.send

    def send_both(connection, kind, payload=b""):
        if kind == frames.LAUNCH:
            connection._enqueue(frames.encode(kind, payload) + frames.encode(frames.STOP))
        else:
            send(connection, kind, payload)

    monkeypatch.setattr(Connection, "send", send_both)
    async with launching.Site(tmp_path, build) as site:
        with pytest.raises(LaunchError, match="before the launch"):
            await site.start("deaf")

        assert site.processes() == []
