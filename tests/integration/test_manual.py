"""Every example in the manual is run by a test. Those that need no other test's set-up are here."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.listening_server import ListeningServer
from tests.support.manual import PAGES, ROOT, assert_shows, example, examples_by_heading
from tests.support.plugin import SERVER, write_program
from tests.support.server import Server
from tests.support.standin import standin_env

NOT_RUN = {
    ("architecture", None): "diagrams",
    ("performance", None): "benchmarks, which take minutes and install other servers",
    ("install", "As a command"): "needs a package index; .ci/run installs a wheel and a git URL",
    ("install", "Upgrade the command"): "the same",
    ("protocol", "Conformance"): "it starts tests",
    ("remote", "Running the tests"): "they start tests",
    ("sandbox", "Where it does not work"): "an AppArmor profile; the page says it was not tried",
}
"""By page and heading; None stands for the whole page."""
_CALL = re.compile(r'\bexample\(\s*"([^"]+)",\s*"([^"]+)"(?:,\s*(\d+))?,?\s*\)')
ECHOING_CLI = ROOT / "examples/standin_cli.py"


def test_every_example_is_read_by_a_test_or_has_a_reason_not_to_be():
    tests = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    read = {(page, heading, int(n or 0)) for page, heading, n in _CALL.findall(tests)}
    written = {
        (page, heading, position)
        for page in PAGES
        for heading, blocks in examples_by_heading(page).items()
        for position in range(len(blocks))
    }
    excuses = {block: {block[:2], (block[0], None)} & NOT_RUN.keys() for block in written}

    unexcused = {block for block in written if not excuses[block]}
    assert read == unexcused, "Run each code block in a test, with `example` of support/manual.py"
    assert set().union(*excuses.values()) == NOT_RUN.keys()


def anchors_of(file):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_to_a_heading_in_it():
    links = [
        (page, (page.parent / name) if name else page, anchor)
        for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link[1].exists()] == []
    assert [link for link in links if link[2] and link[2] not in anchors_of(link[1])] == []


@pytest.fixture
def env(tmp_path):
    """A shell's, with the command installed. No coding CLI can be found."""
    env = standin_env(tmp_path, BIN_CLAUDE=ECHOING_CLI)
    (tmp_path / "bin/agentnave-mcp").symlink_to(SERVER)
    (tmp_path / "bin/python3").symlink_to(sys.executable)
    (tmp_path / "bin/env").symlink_to(shutil.which("env"))
    return env


def shell(script, env, cwd=None):
    command, cwd = ["/bin/sh", "-ec", script], cwd or env["HOME"]
    ended = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)
    assert ended.returncode == 0, ended
    return ended.stdout


def serve_with(assignments, env):
    return Server(env, command=("/bin/sh", "-ac", f"{assignments}\nexec agentnave-mcp"))


def test_the_readmes_main_job_runs_and_says_that_it_uses_a_stand_in(env, tmp_path):
    job, _this_suite = example("README", "Install", 1).splitlines()
    write_program(tmp_path / "bin/uv", f'[ "$1" = run ] && shift && exec "{sys.executable}" "$@"')
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    printed = shell(job, env | {"AGENTNAVE_BIN_CLAUDE": "/missing"}, cwd=tmp_path)

    assert "STAND-IN" in printed.splitlines()[0]
    assert re.findall(r'"status":"(\w+)"', printed) == ["succeeded", "succeeded", "cancelled"]


def test_a_registration_is_printed_with_the_settings_given(env):
    plain = example("install", "Register it with a host").replace("HOST", "gemini")
    entry = json.loads(shell(plain, env))["mcpServers"]["agentnave"]
    full = shell(example("install", "Allow full access"), env)
    fewer = shell(example("install", "Exclude providers"), env)

    assert entry["command"].endswith("/agentnave-mcp")
    assert re.search(r'AGENTNAVE_MAX_ACCESS\W+full"', full), full
    [excluded] = re.findall(r'AGENTNAVE_EXCLUDED_PROVIDERS\W+([\w,]+)"', fewer)
    assert set(excluded.split(",")) == {"codex", "grok", "codebuddy"}


def test_a_server_announces_its_address_as_shown(env, tmp_path):
    write_program(tmp_path / "bin/openssl", "echo 0123456789abcdef0123456789abcdef")
    for block in example("http", "Streamable HTTP"), example("dashboard", "The dashboard"):
        commands, shown = block.split("\n# ")
        script = commands.replace("agentnave-mcp", "exec agentnave-mcp").replace("8765", "0")
        line = re.escape(shown).replace("8765", r"\d+").replace("…", r"\S+")
        with ListeningServer(["/bin/sh", "-ec", script], env, line) as server:
            assert server.process.poll() is None, server.log


def test_a_line_of_the_commands_view(server):
    shown = json.loads(example("evidence", "Commands"))
    run = server.begin("ran('pytest -q', 'F  [100%]\\n1 failed in 0.02s', 1)")
    server.result(run)

    real = json.loads(server.call("read_agent", invocation_id=run, view="commands")["text"])

    assert list(real) == list(shown)
    assert_shows(shown | {"seconds": real["seconds"]}, real)


def test_one_setting_makes_an_acp_agent_a_provider(env, tmp_path):
    write_program(agent := tmp_path / "myagent", "exit 1")
    setting = example("providers/acp", "Any ACP agent").replace("/opt/myagent/bin", str(tmp_path))

    with serve_with(setting, env) as server:
        providers = server.call("list_providers")["providers"]

    assert [one["name"] for one in providers if one.get("path") == str(agent)] == ["myagent"]


def test_a_task_runs_on_a_remote_whose_command_can_name_the_cli(env, tmp_path):
    def write_ssh(cli):
        """It stays on this machine. The remote's CLI is pinned, so that no real one is found."""
        skip = 'until [ "$1" = build1 ]; do shift; done; shift'
        write_program(tmp_path / "bin/ssh", f'{skip}\nAGENTNAVE_BIN_CLAUDE="{cli}" /bin/sh -c "$*"')

    task = json.loads(example("remote", "Agents on other machines", 1)) | {"cwd": str(tmp_path)}
    plain = example("remote", "Agents on other machines")
    naming = example("remote", "What is resolved there")
    naming = naming.replace("/opt/claude/bin/claude", str(ECHOING_CLI))

    for settings, found_there in (plain, ECHOING_CLI), (naming, "/missing"):
        write_ssh(found_there)
        with serve_with(settings, env | {"AGENTNAVE_BIN_CLAUDE": "/missing"}) as server:
            assert server.run(**task)["output"] == "Stand-in got task: Run the tests."
