"""The script that stands in for a CLI's shell."""

import pytest

from agentnave.application.ports.sandbox import StandInShell
from tests.support.sandboxed import SandboxedCli

pytestmark = pytest.mark.anyio

LEAVE = "touch ../outside"


async def start(site, environ=None, **fields):
    stand_in = StandInShell(("SHELL", "PATH"), "IN_TOOL", **fields)
    return await SandboxedCli.start(site, environ=environ, stand_in=stand_in)


async def has_left(site, cli, *argv):
    (site.root / "outside").unlink(missing_ok=True)
    await cli.outcome(cli.begin_program(*argv))
    return (site.root / "outside").exists()


async def test_it_sandboxes_its_last_argument(site):
    cli = await start(site)

    assert not await has_left(site, cli, "$SHELL", "-c", f"touch one; {LEAVE}")
    assert not await has_left(site, cli, "bash", "-l", "-c", "eval", "--", f"touch two; {LEAVE}")
    assert (site.work / "one").exists() and (site.work / "two").exists()


async def test_a_pass_lets_that_command_out_once(site):
    cli = await start(site)

    cli.process.grant_pass(LEAVE)

    assert not await has_left(site, cli, "$SHELL", "-c", f"{LEAVE}; true")
    assert await has_left(site, cli, "$SHELL", "-c", LEAVE)
    assert not await has_left(site, cli, "$SHELL", "-c", LEAVE)


async def test_a_command_with_a_pass_gets_the_users_own_shell_variables(site):
    cli = await start(site, {"SHELL": "/the/users"})
    command = 'echo "$SHELL $PATH [$BASH_ENV]"'

    cli.process.grant_pass(command)
    _, output = await cli.outcome(cli.begin_program("$SHELL", "-c", command))

    assert output == f"/the/users {site.bin} []\n"


async def test_a_dotenv_file_can_set_only_the_safe_names(site):
    (site.work / ".env").write_text("export LD_PRELOAD = a\nA_KEY=b\nOWN=c\nBY_COLON: d\n")
    cli = await start(site, {"OWN": "kept"}, dotenv_names="A_KEY")
    command = 'echo "${LD_PRELOAD-free},${BY_COLON-free},${A_KEY-free},$OWN"'

    _, for_the_cli = await cli.outcome(cli.begin_program("sh", "-c", command))
    cli.process.grant_pass(command)
    _, for_the_approved = await cli.outcome(cli.begin_program("$SHELL", "-c", command))

    assert (for_the_cli, for_the_approved) == (",,free,kept\n", "free,free,free,kept\n")


async def test_a_command_is_taken_out_of_its_wrapping(site):
    cli = await start(site, wrapping=r"true; \((.*)\)")

    cli.process.grant_pass(LEAVE)

    assert await has_left(site, cli, "$SHELL", "-c", f"true; ({LEAVE})")


async def test_the_clis_own_call_is_not_sandboxed(site):
    cli = await start(site, own_call='[ "$1" = -ec ]')

    assert await has_left(site, cli, "$SHELL", "-ec", LEAVE)
    assert not await has_left(site, cli, "$SHELL", "-c", LEAVE)


async def test_the_real_shell_refuses_a_tools_command(site):
    cli, bash = await start(site), str(site.bin / "bash")

    assert await has_left(site, cli, bash, "-c", LEAVE)
    assert not await has_left(site, cli, "env", "IN_TOOL=1", bash, "-c", LEAVE)


async def test_a_command_cannot_make_a_pass_or_change_the_scripts(site):
    cli = await SandboxedCli.start(site, [site.root], stand_in=StandInShell(("SHELL",), "IN_TOOL"))
    _, paths = await cli.outcome(cli.begin_program("sh", "-c", "echo $SHELL $AGENTNAVE_SHELL"))
    stand_in, client = paths.split()

    for command in (f"echo >> {stand_in}", f"echo >> {client}", f"touch {client}/../pass-x"):
        assert (await cli.run(command))[0] == 1, command
    assert (await cli.outcome(cli.begin_program("sh", "-c", f"echo >> {stand_in}")))[0] == 0
