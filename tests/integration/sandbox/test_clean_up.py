"""Nothing is left of a sandboxed command: no process, no mount point and no file."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import pytest

from agentnave.adapters.posix import launcher as local_launcher
from tests.support import launching
from tests.support.launching import until
from tests.support.sandboxed import SandboxedCli, link_programs

pytestmark = pytest.mark.anyio

STUBBORN = "trap '' TERM HUP; setsid env -i $(command -v sleep) 600 & touch began; sleep 600"


@pytest.fixture(params=[launching.local, launching.portable])
async def site(request, tmp_path):
    async with launching.Site(tmp_path, request.param) as site:
        link_programs(site.bin)
        yield site


def sleepers(site):
    """The ids, as seen from outside, of the `sleep` processes that work in `work`."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            is_ours = os.readlink(folder / "cwd") == str(site.work)
            if is_ours and (folder / "comm").read_text() == "sleep\n":
                found.append(int(folder.name))
        except OSError:
            continue
    return found


async def start_stubborn(site):
    cli = await SandboxedCli.start(site)
    _, script = await cli.outcome(cli.begin_program("sh", "-c", "echo $AGENTNAVE_SHELL"))
    cli.begin(STUBBORN)
    await until(lambda: len(sleepers(site)) == 2)
    assert ".claude" in os.listdir(site.work)
    return cli, Path(script.strip()).parents[1]


async def test_background_processes_end_with_their_command(site):
    cli = await SandboxedCli.start(site)
    command = cli.begin("setsid sleep 600 & until [ -e go ]; do :; done")
    await until(lambda: sleepers(site))

    (site.work / "go").touch()
    await cli.outcome(command)

    assert sleepers(site) == []
    await until(lambda: os.listdir(site.work) == ["go"])


async def test_stopping_the_run_leaves_nothing(site):
    cli, folder = await start_stubborn(site)

    exit = await cli.process.stop()

    assert (sleepers(site), exit.survivors) == ([], ())
    assert (os.listdir(site.work), os.listdir(site.tmp), folder.exists()) == (["began"], [], False)


async def test_a_killed_keeper_leaves_nothing(site):
    cli, folder = await start_stubborn(site)
    _, cli_pid = await cli.outcome(cli.begin_program("sh", "-c", "echo $PPID"))

    os.kill(launching.parent_of(int(cli_pid)), signal.SIGKILL)
    assert (await cli.process.exit).lost

    await until(lambda: not sleepers(site))
    assert not folder.exists()
    await (await SandboxedCli.start(site)).output("true")
    await until(lambda: os.listdir(site.work) == ["began"])


async def test_a_command_ends_when_the_cli_kills_its_shell(site):
    cli = await SandboxedCli.start(site)
    call = 'echo $$ > ../pid; exec sh "$AGENTNAVE_SHELL" "sleep 600"'
    cli.begin_program("sh", "-c", call)
    await until(lambda: sleepers(site))

    os.kill(int((site.root / "pid").read_text()), signal.SIGKILL)

    await until(lambda: not sleepers(site) and not os.listdir(site.work))


async def test_a_command_whose_mounts_cannot_be_worked_out_leaves_nothing(site):
    (extra := site.root / "extra").mkdir()
    cli = await SandboxedCli.start(site, [site.work, extra])
    extra.rmdir()

    code, output = await cli.run("touch ran")

    assert (code, "The sandbox failed" in output) == (126, True)
    exit = await cli.process.stop(gently=True)
    assert (exit.leftovers, os.listdir(site.work)) == ((), [])


async def test_a_run_that_ends_well_names_no_leftover(site):
    cli = await SandboxedCli.start(site)
    await cli.output("true")

    exit = await cli.process.stop(gently=True)

    assert (exit.code, exit.leftovers) == (0, ())


async def waiting_bubblewrap(site, cli):
    """The id of the process that is started ahead, once a command has run."""
    _, script = await cli.outcome(cli.begin_program("sh", "-c", "echo $AGENTNAVE_SHELL"))
    service = Path(script.strip()).with_name("pid").read_text().strip()
    await cli.output("true")

    def children():
        files = Path("/proc", service, "task").glob("*/children")
        with contextlib.suppress(OSError):  # A thread has ended.
            return [int(pid) for file in files for pid in file.read_text().split()]

    await until(children)
    # The thread that started it must stay, or bubblewrap would die with that during a command.
    await until(lambda: len(os.listdir(f"/proc/{service}/task")) == 2)
    return int(service), children()[0]


async def test_a_waiting_bubblewrap_that_was_killed_is_replaced(site):
    cli = await SandboxedCli.start(site)
    _, waiting = await waiting_bubblewrap(site, cli)

    os.kill(waiting, signal.SIGKILL)
    await until(lambda: " Z " in Path(f"/proc/{waiting}/stat").read_text())

    assert await cli.output("echo ran") == "ran\n"


@pytest.mark.parametrize("ending", ["the run is stopped", "the service is killed"])
async def test_a_waiting_bubblewrap_is_not_left(site, ending):
    cli = await SandboxedCli.start(site)
    service, waiting = await waiting_bubblewrap(site, cli)

    if ending == "the service is killed":
        os.kill(service, signal.SIGKILL)
    else:
        await cli.process.stop()

    await until(lambda: not launching.living([waiting]))


async def test_a_temp_folder_that_is_deeper_than_any_path_is_removed(site):
    cli = await SandboxedCli.start(site)
    nest = "for _ in range(1200): os.mkdir('nested'); os.chdir('nested'); os.chmod('..', 0o100)"
    await cli.output(f'cd "$TMPDIR" && {sys.executable} -Ic "import os\n{nest}"')

    await cli.process.stop()

    assert os.listdir(site.tmp) == []


async def test_nothing_of_a_sandbox_reaches_the_next_under_the_same_keeper(tmp_path, monkeypatch):
    monkeypatch.setattr(local_launcher, "_SPARE_DELAY", 300)
    async with launching.Site(tmp_path, launching.local) as site:
        link_programs(site.bin, "readlink")
        launcher = site.launcher()
        monkeypatch.setattr(site, "launcher", lambda _: launcher)
        earlier = await SandboxedCli.start(site, network=True)
        probe = 'echo $(readlink /proc/self/ns/net) "$TMPDIR" $(ls "$TMPDIR"); touch written'
        network, temp, _ = (await earlier.output(f'touch "$TMPDIR/own"; {probe}')).split()
        service, waiting = await waiting_bubblewrap(site, earlier)
        keeper = launching.parent_of(service)
        await earlier.process.stop()
        assert not launching.living([service, waiting])
        (site.work / "written").unlink()

        later = await SandboxedCli.start(site, writable=())
        service, _ = await waiting_bubblewrap(site, later)
        code, output = await later.run(probe)

        assert launching.parent_of(service) == keeper
        [later_network, later_temp] = output.splitlines()[0].split()
        assert (later_network != network, later_temp != temp, code) == (True, True, 1)
        assert (os.listdir(site.work), os.path.exists(temp)) == ([], False)
        await later.process.stop()
        # Its standard three, and both ends of the pipe for signals.
        await until(lambda: len(os.listdir(f"/proc/{keeper}/fd")) == 5)
