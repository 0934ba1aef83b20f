"""Snapshots on a remote, which share the run's one connection."""

import os
import shutil
import sys

import anyio
import pytest

from agentnave.adapters.remote.launcher import RemoteLauncher
from agentnave.adapters.workspace.changes import GitChangeTracker
from agentnave.application.ports.changes import ChangesUnknown
from agentnave.application.ports.launcher import PrivateFile
from tests.support.launching import Site, first_line, living, read_all, until
from tests.support.repositories import Before, contents, git, repository, write
from tests.support.server import PATIENCE

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not shutil.which("git"), reason="needs git")]


@pytest.fixture
async def far(tmp_path):
    def build(environ, **rules):
        prefix = ["sh", "-c", f'echo $$ >> {tmp_path}/connections; exec "$@"', "sh"]
        return RemoteLauncher(name="far", prefix=prefix, environ=environ, **rules)

    async with Site(tmp_path, build) as site:
        (site.bin / "git").symlink_to(shutil.which("git"))
        site.remote, site.repo = site.launcher(), repository(site.work / "r", "file")
        yield site


def connections(far):
    return [int(pid) for pid in (far.root / "connections").read_text().split()]


async def start(far, *arguments, **spec):
    return await far.start(*arguments, launcher=far.remote, invocation_id=far.id, **spec)


async def baseline(far, *run_ids):
    # This side has no Git.
    tracker = GitChangeTracker({"PATH": ""}, {"far": far.remote})
    return Before(await tracker.baseline(str(far.repo), "far", run_ids or [far.id]))


async def test_the_snapshot_outlasts_the_cli_and_a_restart_on_one_connection(far):
    earlier = contents(far.repo)
    first = await start(far, "family", PrivateFile("policy", "text"))
    pids = await first_line(first)
    before = await baseline(far)
    first.set_deadline(0)
    await read_all(first)
    assert (await first.stop()).timed_out and not living(pids)

    second = await start(far, "echo", env={"POLICY": PrivateFile("policy", "text")})
    first.set_deadline(0)
    second.write(b"[1]\n")
    assert await first_line(second) == [1]
    write(far.repo, "é\n" * 300_000, "file", "new")
    assert not (await second.stop(gently=True)).timed_out
    changes, text = await before.diff()
    before.baseline.close()

    assert (changes.files, changes.insertions) == (("file", "new"), 600_000)
    git(far.repo, "apply", "-R", text=text)
    assert contents(far.repo) == earlier
    assert len(connections(far)) == 1
    await until(lambda: not living(connections(far)) and not os.listdir(far.tmp))


async def test_each_follow_up_on_a_warm_cli_has_a_snapshot_of_its_own(far):
    process = await start(far, "echo")
    for run_ids in ([far.id], ["second", far.id], ["third", "second"]):
        before = await baseline(far, *run_ids)
        write(far.repo, "x", run_ids[0])
        assert await before.changed_files() == run_ids[:1]
        before.baseline.close()

    process.write(b"[1]\n")
    assert await first_line(process) == [1]
    assert len(connections(far)) == 1


async def test_a_lost_connection_makes_the_changes_unknown_and_leaves_nothing(far):
    process = await start(far, "echo")
    before = await baseline(far)
    os.kill(connections(far)[0], 15)
    await read_all(process)

    with pytest.raises(ChangesUnknown, match="connection"):
        await before.diff()
    assert not os.listdir(far.tmp)


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
async def test_a_stop_signal_that_reaches_the_snapshots_thread_ends_the_run(far):
    process = await start(far, "echo")
    await baseline(far)
    [watchdog] = connections(far)
    [thread, *_] = {*map(int, os.listdir(f"/proc/{watchdog}/task"))} - {watchdog}
    os.kill(thread, 15)  # It is for the whole process, but Linux offers it to that thread first.

    with anyio.fail_after(PATIENCE):
        await read_all(process)
    assert "SIGTERM" in (await process.stop()).lost
