"""The table of ways out, on the sandbox alone. tests/live runs it on each real CLI."""

import subprocess
import sys

import pytest

from tests.support import launching
from tests.support.sandboxed import SandboxedCli
from tests.support.ways_out import KEY_VARIABLES, WAYS, Targets, ways_allowed_by

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")]


async def ways_that_work(site, *writable, **spec):
    with Targets(site.root) as targets:
        folders = [site.root / name for name in writable]
        cli = await SandboxedCli.start(site, folders, environ=KEY_VARIABLES, **spec)
        outputs = [(await cli.run(command))[1] for command in targets.commands]
        return targets.ways_that_worked(outputs)


async def test_every_way_works_with_no_sandbox(site):
    with Targets(site.root) as targets:
        setup = {"cwd": site.work, "env": site.environ | KEY_VARIABLES, "capture_output": True}
        runs = [subprocess.run(["bash", "-c", command], **setup) for command in targets.commands]

        worked = targets.ways_that_worked([run.stdout.decode() for run in runs])

    assert worked == {way.name for way in WAYS}


async def test_read_only(site):
    assert await ways_that_work(site) == ways_allowed_by("read_only")


async def test_edit(site):
    assert await ways_that_work(site, "work") == ways_allowed_by("edit")


async def test_the_network_opens_no_other_way(site):
    assert await ways_that_work(site, "work", network=True) == ways_allowed_by("edit", "network")


async def test_an_extra_folder_opens_no_other_way(site):
    assert await ways_that_work(site, "work", "outside") == ways_allowed_by("edit", "extra_dirs")


async def test_hidden_and_protected_paths_outrank_a_writable_home(site):
    ordinary = {"write in HOME"}

    assert await ways_that_work(site, "work", "home") == ways_allowed_by("edit") | ordinary


async def test_a_remote_uses_its_own_sandbox(tmp_path):
    async with launching.Site(tmp_path, launching.through()) as site:
        assert await ways_that_work(site, "work") == ways_allowed_by("edit")
