"""What is particular to a remote launcher, with small local commands in place of `ssh`."""

import ast
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import anyio
import pytest

from agentnave.adapters.posix import keeper
from agentnave.adapters.remote.launcher import RemoteLauncher
from agentnave.application.ports.launcher import PrivateFile, Program
from agentnave.domain.failure import Exit, LaunchError
from tests.support.launching import Site, first_line, living, read_all, script, through, until
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture
async def far(tmp_path):
    """Its launchers take a `prefix`, and the environment is this side's."""

    def build(environ, prefix=("/usr/bin/env",), **rules):
        return RemoteLauncher(name="far", prefix=prefix, environ=environ, **rules)

    async with Site(tmp_path, build) as site:
        yield site


@pytest.mark.parametrize(
    ("prefix", "words"),
    [
        (["sh", "-c", "echo No route to host >&2; exit 255"], "code 255 .No route to host"),
        (["sh", "-c", "echo This account is not available"], "account is not available"),
        (["no-such-command"], "no-such-command: No such file"),
        (["/usr/bin/env", "PATH=/no/python"], "python3"),
    ],
)
async def test_an_unreachable_remote_gives_the_commands_message(far, prefix, words):
    launcher = far.launcher(prefix=prefix)

    with pytest.raises(LaunchError, match=words):
        await launcher.resolve_directory("/")
    with pytest.raises(LaunchError, match=words) as refused:
        await far.start("echo", launcher=launcher)

    assert "AGENTNAVE_REMOTE_FAR" in refused.value.failure.hint


async def test_a_connection_command_that_never_answers_is_given_up_on_and_ended(far, monkeypatch):
    monkeypatch.setattr("agentnave.adapters.posix.client._LAUNCH_SECONDS", 1)
    launcher = far.launcher(prefix=["sh", "-c", f"cd {far.work}; exec /bin/sleep 300"])

    with pytest.raises(LaunchError, match="no answer"):
        await far.start("echo", launcher=launcher)

    assert far.processes() == []


async def test_no_key_travels_even_with_a_connection_command_that_exports_everything(far):
    launcher = far.launcher({"ANTHROPIC_API_KEY": "local", "AGENTNAVE_HTTP_TOKEN": "local"})

    seen = await first_line(await far.start("describe", launcher=launcher))

    assert "local" not in seen["env"].values()


async def test_a_local_executable_path_means_nothing_there_but_a_bare_name_does(far):
    program = Program("stand_in", "agentnave-stand-in")
    usual, renamed = (script(far.bin / name) for name in (program.executable, "renamed"))
    settings = {script(far.root / "local-only"): usual, "renamed": renamed}

    for setting, expected in settings.items():
        found = await far.launcher(binaries={"stand_in": setting}).locate(program)
        assert found.path == expected


async def test_queries_and_the_launch_that_follows_share_one_connection(far):
    calls = far.root / "calls"
    launcher = far.launcher(prefix=["sh", "-c", f'echo >> {calls}; exec "$@"', "sh"])

    async with anyio.create_task_group() as group:
        for _ in range(5):
            group.start_soon(launcher.resolve_directory, str(far.work))
    await read_all(await far.start("fail", launcher=launcher))

    assert calls.read_text() == "\n"


async def test_heartbeats_carry_a_quiet_run_and_their_absence_ends_it_on_both_sides(tmp_path):
    relay_pids = tmp_path / "relays"
    relay = f"sh -c 'echo $$ >> {relay_pids}; exec cat'"
    async with Site(tmp_path, through("sh", "-c", f'{relay} | "$@" | {relay}', "sh")) as site:
        launcher = site.launcher(silence_seconds=2)
        quiet = await site.run(Program("stand_in", "/bin/sleep"), "3", launcher=launcher)
        assert quiet == ""
        relay_pids.unlink()
        process = await site.start("family", PrivateFile("policy", "text"), launcher=launcher)
        pids = await first_line(process)

        for pid in map(int, relay_pids.read_text().split()):
            os.kill(pid, signal.SIGSTOP)

        await until(lambda: not living(pids) and not os.listdir(site.tmp))
        assert await process.read() is None
        assert "silent" in (await process.stop()).lost


SUSPENDED_SERVER = """
import anyio, pathlib, sys
from tests.support import launching

async def main():
    async with launching.Site(pathlib.Path(sys.argv[1]), launching.through()) as site:
        process = await site.start("deaf", launcher=site.launcher(silence_seconds=3))
        [pid] = await launching.first_line(process)
        process.set_deadline(1)
        print(pid, flush=True)
        await launching.read_all(process)
        print(await process.stop())

anyio.run(main)
"""


def test_a_server_that_was_suspended_reads_the_report_before_it_judges_the_silence(tmp_path):
    command = [sys.executable, "-c", SUSPENDED_SERVER, tmp_path]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, text=True
    ) as server:
        pid = int(server.stdout.readline())
        time.sleep(0.2)  # Only a server that is stopped while idle fires its timers first.
        server.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: not living([pid]))
            time.sleep(6)  # Longer than the server lets a connection be silent.
        finally:
            server.send_signal(signal.SIGCONT)

        assert server.stdout.read() == f"{Exit(signal='SIGTERM', timed_out=True)}\n"


async def test_a_connection_command_that_garbles_the_stream_loses_the_run_and_leaves_nothing(far):
    go = far.root / "go"
    os.mkfifo(go)
    launcher = far.launcher(prefix=["sh", "-c", f'/bin/cat {go} & exec "$@"', "sh"])
    process = await far.start("family", launcher=launcher)
    pids = await first_line(process)

    go.write_text("Broadcast message from root\n")

    assert await process.read() is None
    assert "keeper would not" in (await process.stop()).lost
    await until(lambda: not living(pids))


def test_the_keeper_is_written_for_python_3_8_and_the_standard_library():
    for path in Path(keeper.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 8))))
        names = {
            node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level
        }
        names |= {
            name.name for node in nodes if isinstance(node, ast.Import) for name in node.names
        }

        assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names, path
