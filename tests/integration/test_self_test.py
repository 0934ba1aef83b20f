"""The trial of clean-up in `--check` reports what it saw, and leaves nothing itself."""

import json
import os
import signal
import subprocess
import sys

import pytest

from agentnave.adapters.posix.keeper.process_table import ProcTable
from agentnave.application.ports.launcher import Output
from agentnave.commands.self_test import try_clean_up
from agentnave.domain.failure import Exit
from tests.support import imitated_mac, launching
from tests.support.manual import example

pytestmark = pytest.mark.anyio
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it is a race")


@linux_only
async def test_on_linux_everything_is_ended(tmp_path):
    async with launching.Site(tmp_path, launching.local) as site:
        report = await try_clean_up(site.launcher())

    assert report.holds
    _, *shown = example("cleanup", "The self-test").splitlines()
    assert report.lines == tuple(map(str.strip, shown))


@linux_only
async def test_on_an_imitated_mac_nothing_escapes_without_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(ProcTable, "carrying", lambda *_: set())  # For the server too.
    monkeypatch.setattr(ProcTable, "hides_environments", True)
    async with launching.Site(tmp_path, launching.local) as site:
        monkeypatch.setattr(sys, "executable", imitated_mac.interpreter(site.root, ps="refused"))
        report = await try_clean_up(site.launcher())

    assert list(site.root.glob("watched-*")), "the imitation was not used"
    faults = [line for line in report.lines if line.startswith("  ")]
    assert all(line.startswith("  left running, with a warning") for line in faults), report
    assert not any("a CLI that ignores" in line for line in faults), report
    assert "can escape if its parent exits unseen" in report.lines[-1]


class EndsOnlyTheCli:
    """A launcher with no clean-up. A shell stands in for the keeper."""

    def __init__(self):
        self.said = []

    async def launch(self, program, spec, *_):
        command = ["/bin/sh", "-c", '"$@"; :', "sh", program.executable, *spec.args]
        shell = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        self.said.append(line := shell.stdout.readline())

        class Process:
            async def read(self):
                return Output(line)

            async def stop(self):
                with shell:
                    os.killpg(shell.pid, signal.SIGKILL)
                await launching.until(lambda: not launching.living(pids_in(line)[:1]))
                return Exit()

        return Process()


def pids_in(line):
    return list(json.loads(line)[1].values())


async def test_processes_that_escape_are_reported_and_then_ended():
    launcher = EndsOnlyTheCli()

    report = await try_clean_up(launcher)

    assert not report.holds
    assert report.lines[1:4] == (
        "when a run is stopped: DOES NOT HOLD",
        "  left running, with no warning in the result: "
        "the background job of a shell that has exited",
        "  left running, with no warning in the result: "
        "a daemon that forked twice and emptied its environment",
    )
    pids = [pid for line in launcher.said for pid in pids_in(line)]
    assert len(pids) == 6
    await launching.until(lambda: not launching.living(pids))


async def test_a_trial_that_cannot_start_is_no_success(tmp_path):
    async with launching.Site(tmp_path, launching.local) as site:
        report = await try_clean_up(site.launcher(binaries={"self-test": "/bin/cat"}))

    assert not report.holds
    assert report.lines[2].startswith("  the trial failed: its program did not start (")
