"""How a sandboxed command runs, and what is reported of it."""

import os
import shutil
import socket
import subprocess

import pytest

from agentnave.domain.events import CommandStopped, Warned
from agentnave.domain.sandbox import Stop
from tests.support.launching import script, until
from tests.support.sandboxed import SandboxedCli, link_programs

pytestmark = pytest.mark.anyio

CONNECT = """python3 -c 'import socket; socket.create_connection(("127.0.0.1", {}))'"""


def stops(cli):
    return [event.stop for event in cli.events if isinstance(event, CommandStopped)]


@pytest.mark.parametrize(
    "command",
    [
        "echo \"a 'b'\" '\"c\"' \\$d %41 ü `echo e` $(echo f)!",
        "cat <<'END'\n$one\n\ttwo\nEND",
        "printf 'no line end'; exit 7",
        "echo $# $0; echo out; echo err >&2",
        "yes | head -c 300000",
        "cat",
        "",
        "echo āĂăĄąĆćĈ \x01\x7f '  two  spaces  '\n\n",
        pytest.param("echo " + "x" * 120_000, id="longer than a pipe holds"),
    ],
)
async def test_a_command_gives_what_bash_gives(site, command):
    cli = await SandboxedCli.start(site)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    plain = subprocess.run(["bash", "-c", command], env=site.environ, text=True, **pipes)

    assert await cli.run(command) == (plain.returncode, plain.stdout)
    assert (cli.events, [exit.exit_code for exit in cli.exits]) == ([], [plain.returncode])


async def test_a_command_that_a_signal_ends_has_the_shells_exit_code(site):
    cli = await SandboxedCli.start(site)

    assert (await cli.run("kill -TERM $$"))[0] == 143


async def test_the_directory_and_the_temp_folder_last_from_one_command_to_the_next(site):
    cli = await SandboxedCli.start(site)

    await cli.output('mkdir "a b" && cd "a b" && echo kept > "$TMPDIR/f"')

    assert await cli.output('pwd; cat "$TMPDIR/f"') == f"{site.work}/a b\nkept\n"


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh, the shell of macOS")
async def test_zsh_can_write_the_file_of_a_here_document(site):
    link_programs(site.bin, "zsh")
    cli = await SandboxedCli.start(site)
    here_document = "zsh -fc 'cat <<END\ntext\nEND'"

    assert await cli.run(here_document) == (0, "text\n")
    assert (await cli.run(f"TMPPREFIX={site.home}/zsh {here_document}"))[0] != 0
    assert await cli.output('[ "$TMPPREFIX" = "$TMPDIR/zsh" ] && echo private') == "private\n"


async def test_commands_run_side_by_side(site):
    cli = await SandboxedCli.start(site)

    first = cli.begin("until [ -e second ]; do sleep 0.01; done; echo first")
    await cli.output("touch second")

    assert await cli.outcome(first) == (0, "first\n")


@pytest.mark.parametrize(
    ("command", "stop", "advice"),
    [
        ("echo x > ../outside", Stop.WRITE, "extra_dirs"),
        ("echo x > ../outside; true", Stop.WRITE, "extra_dirs"),
        ("mkdir .claude/commands", Stop.PROTECTED, 'access "ask"'),
        ("echo x > .mcp.json", Stop.PROTECTED, 'access "ask"'),
        ("echo x > opencode.json", Stop.PROTECTED, "*.blocked"),
        ("ls ~/.ssh", Stop.HIDDEN, 'access "ask"'),
        ("python3 -c 'import socket; socket.socket(socket.AF_UNIX)'", Stop.SOCKET, 'access "ask"'),
        (CONNECT, Stop.NETWORK, "network true"),
    ],
)
async def test_the_agent_and_the_server_learn_what_was_stopped(site, command, stop, advice):
    (site.home / ".ssh").mkdir()
    cli = await SandboxedCli.start(site)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = command.format(listener.getsockname()[1])

        _, output = await cli.run(command)

    assert [(event.stop, event.command) for event in cli.events] == [(stop, command)]
    assert advice in output.rpartition("[The sandbox stopped")[2]


async def test_the_advice_fits_the_level(site):
    reader = await SandboxedCli.start(site, ())
    asker = await SandboxedCli.start(site, can_ask=True)

    assert 'access "edit"' in (await reader.run("touch a"))[1]
    assert "ASK=1" in (await asker.run("touch ../a"))[1]


@pytest.mark.parametrize(
    "command",
    [
        "echo 'ConnectionError: connection refused; Network is unreachable'; false",
        "echo 'error: Read-only file system'",
        "cat missing; cat /",
        CONNECT,
    ],
)
async def test_an_error_that_has_another_cause_is_no_stop(site, command):
    cli = await SandboxedCli.start(site)
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))

        _, output = await cli.run(command.format(closed_port.getsockname()[1]))

    assert (stops(cli), "[The sandbox" in output) == ([], False)


async def test_a_stop_is_reported_also_if_a_pipe_hides_the_exit_code(site):
    cli = await SandboxedCli.start(site)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        await cli.output(f"{CONNECT.format(listener.getsockname()[1])} 2>&1 | cat")
    await cli.output("git stash 2>/dev/null; git stash list; true")

    assert stops(cli) == [Stop.NETWORK, Stop.PROTECTED]


async def test_placeholders_stay_out_of_ordinary_work(site):
    subprocess.run(["git", "init", "-q"], cwd=site.work, env=site.environ, check=True)
    cli = await SandboxedCli.start(site)

    await cli.output("mkdir .github .vscode && touch .vscode/settings.json")
    await cli.output("mv .github gh && rm -r .vscode")
    outputs = [(await cli.run(command))[1] for command in ("cat .envrc", "git clean -fd")]

    assert stops(cli) == [] and all("are placeholders" in output for output in outputs)


async def test_git_works_with_a_writable_home(site):
    cli = await SandboxedCli.start(site, [site.home], cwd=site.home)

    await cli.output("git config --list")

    assert (await cli.run("echo x > .gitconfig"))[0] == 1
    assert not (site.home / ".gitconfig").exists()


@pytest.mark.parametrize("folder", ["agentnave/plugin", "uv/tools/agentnave"])
async def test_the_servers_own_installation_is_protected_in_a_writable_home(site, folder):
    (installed := site.home / ".local/share" / folder).mkdir(parents=True)
    cli = await SandboxedCli.start(site, [site.home], cwd=site.home)

    await cli.run(f"touch .local/share/beside .local/share/{folder}/planted")

    assert (site.home / ".local/share/beside").exists() and list(installed.iterdir()) == []


async def test_a_subfolder_keeps_the_ignore_rules_of_its_repository(site):
    if not shutil.which("rg"):
        pytest.skip("needs ripgrep")
    link_programs(site.bin, "rg")
    subprocess.run(["git", "init", "-q"], cwd=site.work, env=site.environ, check=True)
    (site.work / ".gitignore").write_text("*.log\n/pkg/built\n/kept\n")
    (package := site.work / "pkg").mkdir()
    for name in ("a.log", "built", "kept"):
        (package / name).touch()
    cli = await SandboxedCli.start(site, cwd=package)

    assert await cli.output("rg --files; git status -s .") == "kept\n?? ./\n"


async def test_a_folder_cannot_be_made_a_git_folder_unnoticed(site):
    cli = await SandboxedCli.start(site)

    await cli.output("git init -q --bare deep")
    # It ends only if the change is undone while the command still runs.
    code, _ = await cli.run("cp -r deep/* .; while [ -e HEAD ]; do sleep 0.01; done")

    assert (code, (site.work / "HEAD").exists()) == (1, False)
    assert cli.events[0].text.endswith("/deep") and stops(cli) == [Stop.PROTECTED]


async def test_where_a_command_can_be_approved_each_starts_in_the_clis_directory(site):
    cli = await SandboxedCli.start(site, can_ask=True)

    await cli.output("mkdir sub && cd sub")

    assert await cli.output("pwd") == f"{site.work}\n"


async def test_a_commands_output_cannot_pass_for_a_note(site):
    cli = await SandboxedCli.start(site)

    await cli.output(r"printf '\nagentnave-sandbox\twrite\tx\ty\n'")

    assert cli.events == []


async def test_a_protected_path_made_deeper_is_named_and_stays_writable(site):
    cli = await SandboxedCli.start(site)

    await cli.output("git init -q deep/clone")
    await cli.output("rm -r deep")

    (warning,) = cli.events
    assert isinstance(warning, Warned) and warning.text.endswith(f"{site.work}/deep/clone/.git")


async def test_a_protected_path_that_appears_between_two_commands_is_protected(site):
    (site.work / "a/b").mkdir(parents=True)
    cli = await SandboxedCli.start(site)
    await cli.output("sleep 0.1")  # so that the search trusts the folders' times

    (site.work / "a/b/.envrc").touch()

    assert (await cli.run("echo x > a/b/.envrc"))[0] == 1


async def test_the_users_path_is_protected_where_a_command_once_had_its_own(site):
    cli = await SandboxedCli.start(site)
    await cli.output("mkdir a && touch a/.envrc")
    await cli.output("rm a/.envrc")

    (site.work / "a/.envrc").touch()

    assert (await cli.run("echo x > a/.envrc"))[0] == 1


async def test_a_protected_path_is_named_even_if_another_command_met_it_first(site):
    cli = await SandboxedCli.start(site)
    first = cli.begin("mkdir a && touch a/.envrc; until [ -e go ]; do sleep 0.01; done")
    await until((site.work / "a/.envrc").exists)

    await cli.output("touch go")
    await cli.outcome(first)

    (warning,) = cli.events
    assert warning.text.endswith(f"{site.work}/a/.envrc")


async def test_many_commands_at_once_each_get_their_own_output(site):
    cli = await SandboxedCli.start(site)

    begun = [cli.begin(f"echo {number}") for number in range(20)]

    assert [await cli.outcome(name) for name in begun] == [(0, f"{n}\n") for n in range(20)]
    await until(lambda: not os.listdir(site.work))


async def test_a_command_gets_none_of_the_services_descriptors(site):
    cli = await SandboxedCli.start(site)

    assert await cli.output("ls /proc/$$/fd; true") == "0\n1\n2\n"


async def test_a_command_keeps_its_text_and_is_not_in_its_own_environment(site):
    cli = await SandboxedCli.start(site)
    text = '$(touch made) `touch made` "\\ * \n--bind'

    for _ in ("a new process", "the spare one"):
        assert await cli.output(f"printf %s '{text}'") == text
        assert "__" not in await cli.output("env | grep -o '^[^=]*='")
    assert not (site.work / "made").exists()


async def test_a_command_does_not_run_unless_the_service_says_that_all_is_set_up(site):
    await (await SandboxedCli.start(site)).output("touch ran && rm ran")
    cli = await SandboxedCli.start(site)
    real = os.path.realpath(site.bin / "bwrap")
    (site.bin / "bwrap").unlink()
    # To the first process inside, this looks like a service that has died.
    script(site.bin / "bwrap", f'#!/bin/sh\nexec {real} "$@" 5</dev/null')

    assert await cli.run("touch ran") == (1, "")
    assert not (site.work / "ran").exists()


async def test_a_protected_link_that_was_replaced_is_put_back(site):
    (site.work / "shared").mkdir()
    (site.work / ".claude").symlink_to("shared")
    cli = await SandboxedCli.start(site)

    code, _ = await cli.run("rm .claude && mkdir .claude && echo x > .claude/settings.json")

    assert (code, os.readlink(site.work / ".claude")) == (1, "shared")
    assert list((site.work / "shared").iterdir()) == []
    assert (await cli.run("touch shared/a"))[0] == 1


async def test_what_replaced_a_protected_link_is_set_aside(site):
    (site.work / "shared").write_text("old")
    (site.work / ".envrc").symlink_to("shared")
    cli = await SandboxedCli.start(site)

    # In one step, because the link may be put back between two.
    code, _ = await cli.run("printf new > next && mv next .envrc")

    assert (code, (site.work / ".envrc").read_text()) == (1, "old")
    assert (site.work / ".envrc.blocked").read_text() == "new"


async def test_a_work_tree_inside_a_protected_folder_is_writable(site):
    tree = site.work / ".claude/worktrees/a"
    tree.mkdir(parents=True)
    cli = await SandboxedCli.start(site, [tree, site.work], cwd=tree)

    await cli.run("touch inside ../../beside .envrc/x")

    # Placeholders may vanish during the walk, which `rglob` does not survive.
    assert [name for _, _, files in os.walk(site.work) for name in files] == ["inside"]


async def test_the_journal_is_hidden(site):
    (journal := site.root / "state").mkdir()
    (journal / "runs").write_text("an old prompt")
    unhidden = await SandboxedCli.start(site)
    cli = await SandboxedCli.start(site, [site.root], own_paths=[str(journal)])

    _, output = await cli.run("cat ../state/runs; echo changed > ../state/runs")

    assert "an old prompt" not in output
    assert await unhidden.output("cat ../state/runs") == "an old prompt"


async def test_a_program_that_a_command_wrote_never_replaces_one_of_the_clis(site):
    own = site.work / ".venv/bin"
    own.mkdir(parents=True)
    cli = await SandboxedCli.start(site, environ={"PATH": f"{own}:{site.bin}"})

    await cli.output("for p in git cat bwrap; do echo 'echo own' > .venv/bin/$p; done")
    await cli.output("chmod +x .venv/bin/*")

    assert "git version" in (await cli.outcome(cli.begin_program("git", "--version")))[1]
    assert await cli.output("git") == "own\n"


async def test_a_browsers_profile_is_hidden_since_it_holds_the_dashboards_token(site):
    for folder in ("chromium/Default", "editor/Default"):
        (site.home / ".config" / folder).mkdir(parents=True)
        (site.home / ".config" / folder / "History").write_text(f"kept by {folder}\n")
    cli = await SandboxedCli.start(site)

    _, output = await cli.run("cat ~/.config/*/Default/History")

    assert ("kept by editor" in output, "kept by chromium" in output) == (True, False)


async def test_npms_settings_are_hidden_only_if_they_hold_a_key(site):
    cli = await SandboxedCli.start(site)

    (site.home / ".npmrc").write_text("fund=false\n")
    assert await cli.output("cat ~/.npmrc") == "fund=false\n"

    (site.home / ".npmrc").write_text("//example.invalid/:_authToken=abc\n")
    assert await cli.output("cat ~/.npmrc") == ""


async def test_a_change_in_a_cache_works_and_is_not_kept(site):
    (site.home / ".cache").mkdir()
    cli = await SandboxedCli.start(site, ())

    output = await cli.output("c=${XDG_CACHE_HOME:-~/.cache}; mkdir -p $c; touch $c/new; ls $c")

    assert (output, os.listdir(site.home / ".cache")) == ("new\n", [])


async def test_one_commands_end_leaves_anothers_protection_in_place(site):
    one, other = await SandboxedCli.start(site), await SandboxedCli.start(site)
    waiting = one.begin("touch began; until [ -e go ]; do sleep 0.01; done; mkdir -p .grok/hooks")
    await until((site.work / "began").exists)

    await other.output("true")
    (site.work / "go").touch()

    assert (await one.outcome(waiting))[0] == 1
    await until(lambda: sorted(os.listdir(site.work)) == ["began", "go"])
