"""Starting: what the CLI inherits, why a start can fail, and what the launcher is left holding."""

import asyncio
import errno
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agentnave.application.ports.launcher import LaunchSpec, MergedJson, PrivateFile, Program
from agentnave.domain.failure import Exit, LaunchError, Reason
from tests.support.launching import SHELL, first_line, read_all, script

pytestmark = pytest.mark.anyio
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or prlimit")


@linux_only
async def test_the_cli_inherits_no_signal_state_and_no_descriptor(plain_site):
    ignored = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGUSR2])
    try:
        process = await plain_site.launcher().launch(
            Program("stand_in", "/bin/cat"), LaunchSpec(), str(plain_site.work), plain_site.id
        )
    finally:
        signal.signal(signal.SIGUSR1, ignored)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    process.write(b"[]\n")
    await first_line(process)

    [pid] = plain_site.processes()
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    assert [int(status[mask], 16) & 0x7FFFFFFF for mask in ("SigIgn", "SigBlk")] == [0, 0]
    assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2"]


async def test_exit_code_127_and_a_signal_to_its_own_group_are_the_clis_own_doing(site):
    launcher = site.launcher()
    for command, expected in (("exit 127", Exit(code=127)), ("kill 0", Exit(signal="SIGTERM"))):
        process = await launcher.launch(SHELL, LaunchSpec(("-c", command)), None, site.id)
        await read_all(process)

        assert await process.stop() == expected


@pytest.mark.parametrize(
    ("text", "mode", "words", "reason"),
    [
        ("#!/bin/sh\n", 0o644, "not an executable file", Reason.NOT_INSTALLED),
        ("#!/no/such/interpreter\n", 0o755, "interpreter", Reason.NOT_INSTALLED),
        ("\0\0\0\0", 0o755, "format error", Reason.UNKNOWN),
    ],
)
async def test_a_program_that_cannot_start_says_why(plain_site, text, mode, words, reason):
    path = script(plain_site.root / "broken", text)
    os.chmod(path, mode)

    with pytest.raises(LaunchError, match=words) as refused:
        await plain_site.run(Program("stand_in", path), PrivateFile("policy", "text"))

    assert refused.value.failure.reason is reason
    assert os.listdir(plain_site.tmp) == []


@pytest.mark.parametrize(
    ("argument", "words"),
    [("\0", "null"), ("\ud800", "encode"), ("x" * 3_000_000, "too long")],
    ids=["nul", "surrogate", "huge"],
)
async def test_an_argument_that_no_command_line_can_hold_is_refused(plain_site, argument, words):
    with pytest.raises(LaunchError, match=words):
        await plain_site.start("echo", argument)


async def test_a_users_variable_that_is_not_json_is_named_and_not_shown(plain_site):
    launcher = plain_site.launcher({"CONFIG": "{hunter2"})

    with pytest.raises(LaunchError, match="CONFIG is not a JSON object") as refused:
        await plain_site.start("echo", launcher=launcher, env={"CONFIG": MergedJson({})})

    assert "hunter2" not in str(refused.value)


@linux_only
@pytest.mark.parametrize(
    ("limit", "words"),
    [(resource.RLIMIT_NOFILE, "short of descriptors"), (resource.RLIMIT_FSIZE, "private files")],
)
async def test_a_keeper_out_of_descriptors_or_disk_fails_that_launch_alone(site, limit, words):
    launcher = site.launcher()
    resource.prlimit(await site.spare_keeper(launcher), limit, (7, 7))

    with pytest.raises(LaunchError, match=words):
        await site.start("echo", PrivateFile("policy", "more than 7 bytes"), launcher=launcher)

    assert os.listdir(site.tmp) == []
    assert await site.run(SHELL, "-c", "echo next", launcher=launcher) == "next\n"


async def test_a_server_out_of_processes_fails_that_launch_alone(plain_site, monkeypatch):
    # The real limit does not bind root, which CI may be.
    def no_more(*_, **__):
        raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    launcher = plain_site.launcher()
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", no_more)
        with pytest.raises(LaunchError, match="short of descriptors, processes"):
            await plain_site.start("echo", launcher=launcher)

    assert await plain_site.run(SHELL, "-c", "echo next", launcher=launcher) == "next\n"


CRAMPED = """
import anyio, pathlib, resource, sys
from agentnave.application.ports.launcher import LaunchSpec, Program
from agentnave.domain.failure import LaunchError
from tests.support import launching

async def main():
    async with launching.Site(pathlib.Path(sys.argv[1]), launching.local) as site:
        launcher, running = site.launcher(), []
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 40))
        spec = LaunchSpec(("-c", "read _; ulimit -n"))
        try:
            while True:
                name = f"{site.id}-{len(running)}"
                running.append(await launcher.launch(Program("sh", "sh"), spec, None, name))
        except LaunchError as error:
            print(error)
        for process in running:
            process.write(b"\\n")
            print((await launching.read_all(process))[0].decode(), end="")

anyio.run(main)
"""


def test_the_descriptor_limit_is_raised_for_the_server_alone_and_its_end_is_clear(tmp_path):
    printed = subprocess.check_output(
        [sys.executable, "-c", CRAMPED, tmp_path], cwd=Path(__file__).parents[3], text=True
    )

    refusal, *limits = printed.splitlines()
    assert "short of descriptors" in refusal
    assert len(limits) > 16 // 2
    assert set(limits) == {"16"}


@linux_only
async def test_many_runs_at_once_leave_no_zombie_and_no_descriptor(site):
    def held():
        return set(os.listdir("/proc/self/fd"))

    before, launcher = held(), site.launcher()
    runs = (site.run(SHELL, "-c", f"echo {n} $PPID", launcher=launcher) for n in range(16))

    answers = [answer.split() for answer in await asyncio.gather(*runs)]
    await launcher.aclose()

    assert [int(number) for number, _ in answers] == list(range(16))
    assert not any(os.path.exists(f"/proc/{keeper}") for _, keeper in answers)
    assert held() <= before


async def test_a_private_file_is_merged_into_the_first_of_the_machines_that_exists(plain_site):
    (theirs := plain_site.home / "theirs.json").write_text('{"a": {"kept": 1, "set": 1}}')
    launcher = plain_site.launcher({"THEIRS": str(theirs)})
    ours = PrivateFile("ours.json", '{"a": {"set": 2}}', ("$UNSET", f"{theirs}.absent", "$THEIRS"))

    async def content():
        return await plain_site.run(SHELL, "-c", '/bin/cat "$0"', ours, launcher=launcher)

    assert json.loads(await content()) == {"a": {"kept": 1, "set": 2}}

    theirs.write_text("// a comment\n{}")
    with pytest.raises(LaunchError, match=r"theirs\.json is not a readable JSON object"):
        await content()
