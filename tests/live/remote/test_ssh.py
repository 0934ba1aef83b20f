"""Runs through a real OpenSSH server."""

import os
import shlex

import pytest

from agentnave.application.ports.launcher import PrivateFile
from agentnave.domain.failure import LaunchError
from tests.contract.launcher_suite import MachineContract
from tests.live.lab import Lab, answer_of, unique, verdict
from tests.live.remote.sshd import free_port
from tests.live.remote.wire import Wire
from tests.support.launching import Site, first_line, living, parent_of, through, until
from tests.support.waiting import is_alive

pytestmark = pytest.mark.anyio


def site_behind(prefix, root):
    return Site(root, through(*prefix, quote=shlex.quote))


class TestOverSsh(MachineContract):
    @pytest.fixture
    async def site(self, sshd, tmp_path):
        async with site_behind(sshd.prefix(), tmp_path) as site:
            yield site


@pytest.mark.parametrize(("mishap", "words"), [(Wire.cut, "code 255"), (Wire.freeze, "silent")])
async def test_a_lost_connection_ends_everything_at_the_far_end(sshd, tmp_path, mishap, words):
    with Wire(sshd.port) as wire:
        async with site_behind(sshd.prefix(wire.port), tmp_path) as site:
            launcher = site.launcher(silence_seconds=3 if mishap is Wire.freeze else 600)
            process = await site.start("unruly", PrivateFile("policy", "text"), launcher=launcher)
            pids = await first_line(process)
            keeper = parent_of(pids[0])
            pids += keeper, parent_of(keeper)

            mishap(wire)

            assert await process.read() is None
            assert words in (await process.stop()).lost
            await until(lambda: not living(pids))
            assert os.listdir(site.tmp) == []


@pytest.mark.parametrize("words", ["Connection refused", "Permission denied"])
async def test_a_remote_that_cannot_be_entered_gives_sshs_own_message(sshd, tmp_path, words):
    prefix = sshd.prefix(key="stranger") if "denied" in words else sshd.prefix(free_port())

    async with site_behind(prefix, tmp_path) as site:
        with pytest.raises(LaunchError, match=words):
            await site.start("echo")


def only_behind(prefix, lab):
    """Settings with which the CLI is missing here, so that only the remote can do the work."""
    far_side = lab.box.env | {"AGENTNAVE_BIN_CLAUDE": lab.box.bin / "claude", "SIDE": "far"}
    variables = [shlex.quote(f"{name}={value}") for name, value in far_side.items()]
    remote = shlex.join([*prefix, "/usr/bin/env", "-i", *variables])
    return {"REMOTE_BOX": remote, "BIN_CLAUDE": lab.box.root / "missing"}


@pytest.mark.usefixtures("pinned_clis")
def test_a_remote_run_uses_the_far_sides_sandbox(sshd):
    with Lab("claude") as lab, lab.serve(**only_behind(sshd.prefix(), lab)) as server:
        outside = lab.folder("outside") / "file"
        steps = "RUN:printenv SIDE > side", f"RUN:mark {outside}", "SAY:tried"

        result = server.run(**lab.task(*steps, remote="box", access="edit"))

        assert ((lab.work / "side").read_text(), outside.exists()) == ("far\n", False)
        assert verdict(result) == ("blocked", "permission_denied")
        assert "extra_dirs" in result["error"]["hint"]


@pytest.mark.usefixtures("pinned_clis")
def test_a_real_cli_works_through_ssh_and_ends_with_the_connection(sshd):
    with Lab("claude") as lab, Wire(sshd.port) as wire:
        settings = only_behind(sshd.prefix(wire.port), lab)
        there = {"remote": "box", "access": "full"}
        child, command = unique("child"), unique("command")

        with lab.serve(MAX_ACCESS="full", **settings) as server:
            finished = server.run(**lab.task("RUN:printenv SIDE", **there))
            run = server.start(**lab.task(f"RUN:detach {child}", f"RUN:hold {command}", **there))
            lab.await_pid(command, server, run)
            assert is_alive(lab.pid(child))
            wire.cut()
            lost = server.result(run)

            assert answer_of(finished) == "DONE:far"
            assert (lost["status"], lost["error"]["code"]) == ("failed", "supervision_lost")
            lab.await_no_processes()
