"""The `ps` reader, which macOS relies on, and the guard against a reused pid."""

import json
import os
import shutil
import signal
import subprocess
import sys
import uuid

import pytest

from agentnave.adapters.posix.keeper import stopping
from agentnave.adapters.posix.keeper.process_table import open_table
from agentnave.adapters.posix.keeper.ps_table import PsTable
from agentnave.adapters.posix.keeper.tree import ProcessTree
from tests.support.launching import TINY_PROGRAMS, living, parent_of

needs_ps = pytest.mark.skipif(not shutil.which("ps", path=os.defpath), reason="needs ps")
NO_KEEPER = -1


@pytest.fixture
def start():
    """Starts a tiny program with no keeper, and returns it with what it first said."""
    started = []

    def start(*arguments, **env):
        command = [sys.executable, "-I", "-S", TINY_PROGRAMS, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(subprocess.Popen(command, env=env, start_new_session=True, **pipes))
        return started[-1], json.loads(started[-1].stdout.readline())

    yield start
    for process in started:
        with process:
            process.kill()


@needs_ps
def test_a_sweep_by_ps_ends_the_marked_and_their_descendants_and_no_others(start):
    marker = str(uuid.uuid4())
    _, pids = start("unruly", AGENTNAVE_INVOCATION=marker)
    mentions_it, _ = start("describe", f"AGENTNAVE_INVOCATION={marker}")
    similar, _ = start("deaf", AGENTNAVE_INVOCATION=f"{marker}-2")

    report = stopping.stop(
        ProcessTree(marker, None, NO_KEEPER, is_subreaper=False, table=PsTable())
    )

    assert (living(pids), report["survivors"]) == ([], ())
    assert (mentions_it.poll(), similar.poll()) == (None, None)


@needs_ps
def test_ps_describes_a_process_as_the_kernel_does(start):
    process, _ = start("deaf")

    entry = PsTable().get(process.pid)

    assert (entry.parent, entry.group, entry.session) == (os.getpid(), process.pid, process.pid)
    assert PsTable().arguments(process.pid)[-1] == "deaf"


def test_a_pid_that_has_changed_hands_is_neither_claimed_nor_signalled(start):
    stranger, _ = start("deaf")
    stale = open_table().get(stranger.pid)
    stale.start_time = "long ago"
    # The stranger also has the dead keeper's pid, and leads a session by that number.
    tree = ProcessTree(str(uuid.uuid4()), None, stranger.pid, is_subreaper=False)
    tree.known = {stale.pid: stale.start_time}

    assert tree.members() == []
    tree.signal(stale, signal.SIGKILL)
    stranger.terminate()
    assert stranger.wait() == -signal.SIGTERM


def test_a_process_that_may_not_be_signalled_is_reported_as_a_survivor(start, monkeypatch):
    marker = str(uuid.uuid4())
    process, _ = start("deaf", AGENTNAVE_INVOCATION=marker)

    def not_permitted(*_):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(os, "kill", not_permitted)
        patch.setattr("_signal.pidfd_send_signal", not_permitted, raising=False)
        report = stopping.stop(ProcessTree(marker, None, NO_KEEPER, is_subreaper=False))

    [survivor] = report["survivors"]
    assert (survivor.endswith(f"(pid {process.pid})"), report["leftovers"]) == (True, ())


def test_a_test_is_never_given_the_adopter_of_an_orphan_to_signal():
    script = "cat <&3 >/dev/null & echo $!; read -r line"
    reader, writer = os.pipe()
    command = ["/bin/sh", "-c", f"exec 3</dev/fd/{reader}; {script}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [reader]}
    with open(reader), open(writer, "w"):
        with subprocess.Popen(command, **pipes) as shell:
            job = int(shell.stdout.readline())
            assert parent_of(job) == shell.pid

        with pytest.raises(AssertionError, match="no longer descends"):
            parent_of(job)
