"""Clean-up with a keeper that runs as if on macOS, where the marker of `sleep` cannot be read.

To make something happen between two of the keeper's looks, a test suspends the keeper.
"""

import contextlib
import marshal
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import agentnave
from agentnave.adapters.posix.client import launch_message
from agentnave.adapters.posix.keeper import pane
from agentnave.adapters.posix.keeper.process_table import ProcTable
from agentnave.adapters.posix.launcher import keeper_command, machine_rules
from agentnave.domain.failure import Exit
from tests.support import imitated_mac, launching
from tests.support.launching import first_line, living, parent_of, until

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(sys.platform != "linux", reason="the imitation is made from /proc"),
]
KERNEL, SLOW_PS = {"ps": "refused"}, {"kernel": False, "ps": 0.04}
NO_TABLE = {"kernel": False, "ps": "refused"}


def on(*machines):
    names = {id(KERNEL): "kernel", id(SLOW_PS): "slow-ps", id(NO_TABLE): "no-table"}
    return pytest.mark.parametrize("mac", machines, ids=lambda m: names[id(m)], indirect=True)


@pytest.fixture
async def mac(request, tmp_path, monkeypatch):
    async with launching.Site(tmp_path, launching.local) as site:
        monkeypatch.setattr(sys, "executable", imitated_mac.interpreter(site.root, **request.param))
        yield site
    for pid in site.processes():
        os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def suspended(keeper):
    os.kill(keeper, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(keeper, signal.SIGCONT)


async def step(process):
    process.write(b"\n")
    return await first_line(process)


async def job_of_a_shell_that_was_seen(mac, *traits):
    process = await mac.start("shell_tool", *traits)
    cli = await first_line(process)
    shell = await step(process)
    await until(lambda: shell in process._tracked.known)
    with suspended(parent_of(cli)):
        (mac.work / "go").touch()
        await until(lambda: not living([shell]))
    return process, await first_line(process)


@on(KERNEL, SLOW_PS)
async def test_a_job_is_found_by_the_session_of_a_shell_that_has_exited(mac):
    process, job = await job_of_a_shell_that_was_seen(mac)

    assert await process.stop(gently=True) == Exit(code=0, leftovers=(f"sleep (pid {job})",))
    assert living([job]) == []


@on(KERNEL)
async def test_a_job_in_a_session_of_its_own_is_found_by_its_parents_id(mac):
    process, job = await job_of_a_shell_that_was_seen(mac, "session")

    assert await process.stop(gently=True) == Exit(code=0, leftovers=(f"sleep (pid {job})",))
    assert living([job]) == []


@on(KERNEL)
@pytest.mark.parametrize(("age", "is_ended"), [(0, True), (3600, False)])
async def test_after_a_killed_keeper_a_past_members_session_counts_only_if_it_was_seen_lately(
    mac, monkeypatch, age, is_ended
):
    monkeypatch.setattr(ProcTable, "carrying", lambda *_: set())  # For the server too.
    process = await mac.start("shell_tool")
    keeper, shell = parent_of(await first_line(process)), await step(process)
    await until(lambda: shell in process._tracked.known)
    os.kill(keeper, signal.SIGSTOP)
    try:
        (mac.work / "go").touch()
        await until((mac.work / "done").exists)
        job = int((mac.work / "done").read_text())
        process._tracked = process._tracked._replace(looked_at=process._tracked.looked_at - age)
    finally:
        os.kill(keeper, signal.SIGKILL)
    ended = await process.stop()

    monkeypatch.undo()
    assert "SIGKILL" in ended.lost
    assert living([job]) == ([] if is_ended else [job])


@on(KERNEL, SLOW_PS, NO_TABLE)
async def test_a_keeper_takes_no_second_run_even_after_one_that_left_nothing(mac, monkeypatch):
    launcher, keepers = mac.launcher(), set()
    monkeypatch.setattr(launcher, "_start_spare", lambda: None)
    for _ in range(2):
        process = await mac.start("shell_tool", launcher=launcher)
        keepers.add(parent_of(await first_line(process)))
        await process.stop()
        await until(lambda: not living(keepers))

    assert len(keepers) == 2


@on(KERNEL)
async def test_a_fork_makes_the_keeper_look_although_its_timer_never_runs_out(mac):
    (mac.root / "clock-stands").touch()
    try:
        process = await mac.start("shell_tool")
        cli = await first_line(process)
        await until(lambda: cli in process._tracked.known)
        shell = await step(process)

        await until(lambda: shell in process._tracked.known)
    finally:
        (mac.root / "clock-stands").unlink()
    await process.stop()


@on(KERNEL, SLOW_PS)
async def test_the_job_of_a_shell_that_was_never_seen_is_named_and_not_signalled(mac):
    process = await mac.start("shell_tool")
    cli = await first_line(process)
    with suspended(parent_of(cli)):
        (mac.work / "go").touch()
        (mac.work / "start").touch()
        await until(lambda: (mac.work / "done").exists())
    job = int((mac.work / "done").read_text())

    ended = await process.stop(gently=True)

    assert ended.survivor_warnings == [
        f"Left running, as they may not be this run's; tell the user: sleep (pid {job})."
    ]
    assert living([job]) == [job]


@on(KERNEL, SLOW_PS)
async def test_a_service_and_an_orphan_with_a_readable_environment_raise_no_doubt(mac):
    process = await mac.start("deaf")
    await first_line(process)
    options = {"cwd": mac.work, "env": {"PWD": str(mac.work)}, "start_new_session": True}
    orphan = "import os, time; os.fork() or time.sleep(300)"
    subprocess.run([launching.PYTHON.executable, "-I", "-S", "-c", orphan], check=True, **options)
    with subprocess.Popen(["/bin/sleep", "300"], **options) as service:
        (mac.root / f"service-{service.pid}").touch()

        ended = await process.stop()

        strangers = mac.processes()
        service.kill()
    assert (ended, len(strangers)) == (Exit(signal="SIGTERM"), 2)


@on(SLOW_PS)
async def test_no_ps_is_started_for_a_signal(mac):
    process = await mac.start("leaves", "session", "stubborn")
    pids = await first_line(process)

    assert (await process.stop()).survivor_warnings == []

    calls = (mac.root / "ps-calls").read_text()
    assert (living(pids), "'-A'" in calls, "'-p'" in calls) == ([], True, False)


@on(NO_TABLE)
@pytest.mark.parametrize("gently", [True, False])
async def test_with_no_table_the_clis_group_is_ended_and_the_result_says_so(mac, gently):
    process = await mac.start("leaves", "stubborn")
    pids = await first_line(process)

    ended = await process.stop(gently=gently)

    assert (living(pids), ended.lost) == ([], None)
    assert ended.survivor_warnings == [
        "Some of the run's processes may still be running "
        "(ps could not start: Operation not permitted); tell the user."
    ]


@on(KERNEL)
async def test_a_windows_keeper_finds_a_job_too(mac):
    folder = str(mac.home)
    spec = launching.LaunchSpec(("-I", "-S", launching.TINY_PROGRAMS, "shell_tool"))
    order = launch_message(launching.PYTHON, spec, str(mac.work), mac.id)
    pane.put(folder, pane.LAUNCH, marshal.dumps((machine_rules(mac.environ, {}, (), ()), order)))
    pane.put(folder, pane.DEADLINE, marshal.dumps(time.time() + 300))
    pane.put(folder, pane.ALIVE, b"")
    (mac.work / "start").touch()
    terminal, its_end = pty.openpty()
    in_a_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [launching.PYTHON.executable, "-c", in_a_terminal, *keeper_command("pane", folder)]
    with subprocess.Popen(command, stdin=its_end) as keeper, open(terminal) as screen:
        try:
            _, shell = screen.readline(), screen.readline()
            await until(lambda: (mac.root / f"watched-{int(shell)}").exists())
            with suspended(keeper.pid):
                (mac.work / "go").touch()
                await until((mac.work / "done").exists)
            job = int(screen.readline())
        finally:
            keeper.terminate()
            keeper.wait()
            os.close(its_end)

    assert (living([job]), "doubts" in pane.get(folder, pane.EXIT)["exit"]) == ([], False)


def test_a_windows_deadline_does_not_count_the_time_asleep(tmp_path, monkeypatch):
    clocks = {"time": 5000.0, "monotonic": 10.0}
    monkeypatch.setattr(
        pane,
        "time",
        SimpleNamespace(time=lambda: clocks["time"], monotonic=lambda: clocks["monotonic"]),
    )
    pane.put(str(tmp_path), pane.DEADLINE, marshal.dumps(5060.0))
    deadline = pane.WindowDeadline(str(tmp_path))
    assert not deadline.has_passed()

    clocks["time"] += 3600
    assert not deadline.has_passed()
    clocks["monotonic"] += 60
    assert deadline.has_passed()


DEPTH = f"""
import sys; sys.path.append({str(Path(agentnave.__file__).parents[1])!r})
from agentnave.adapters.posix.nesting import nesting_depth
try: print(nesting_depth({{}}))
except Exception as error: print(type(error).__name__, error)
"""


@on(KERNEL, SLOW_PS)
async def test_the_keepers_above_are_counted(mac):
    here = subprocess.run([sys.executable, "-c", DEPTH], capture_output=True, check=True)
    process = await mac.launcher().launch(
        launching.Program("stand_in", sys.executable),
        launching.LaunchSpec(("-c", DEPTH)),
        "/",
        mac.id,
    )

    assert await first_line(process) == int(here.stdout) + 1
    await process.stop()


@on(NO_TABLE)
async def test_with_no_table_a_start_is_refused_with_advice(mac):
    said = subprocess.run([sys.executable, "-c", DEPTH], capture_output=True, text=True).stdout

    assert said.startswith("RequestError AgentNave cannot list this machine's processes (ps could")
    assert "outside" in said
