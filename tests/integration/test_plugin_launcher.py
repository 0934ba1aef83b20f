"""`plugin/start`, with a stand-in for uv whose server prints its folder and its environment."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest

from agentnave.adapters.hosts.plugin import manifests
from agentnave.settings import read_settings
from tests.support.manual import example
from tests.support.plugin import copy_plugin, write_program, write_uv
from tests.support.waiting import eventually

PROGRAMS = "sh cksum dirname env find ln mkdir mktemp printenv ps rm sed sleep sort touch"
GEMINI = manifests()["gemini-extension.json"]["mcpServers"]["agentnave"]


class User:
    def __init__(self, folder):
        self.home, self.bin = folder / "my home", folder / "bin"
        self.plugin = copy_plugin(folder / "the plugin")
        self.installations = self.home / ".local/share/agentnave/plugin"
        self.home.mkdir()
        self.bin.mkdir()
        for name in PROGRAMS.split():
            (self.bin / name).symlink_to(shutil.which(name))
        write_uv(self.bin)
        write_program(self.bin / "server", "exec env")

    def before_installing(self, script):
        write_program(self.bin / "uv", f"{script}\n{(self.bin / 'uv').read_text()}")

    def launch(self, **variables):
        args = [word.replace("${extensionPath}", str(self.plugin)) for word in GEMINI["args"]]
        return subprocess.Popen(
            [GEMINI["command"], *args],
            cwd=self.home,
            env={"HOME": str(self.home), "PATH": str(self.bin), **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, line):
        env = {"HOME": str(self.home), "PATH": str(self.bin)}
        command = ["sh", "-c", line]
        return subprocess.run(command, cwd=self.plugin, env=env, capture_output=True, text=True)

    def environment(self, **variables):
        return environment_of(self.launch(**variables))

    def install_revision(self, name):
        """The folder of a new revision, whose source has a file of that name."""
        before = set(self.installations.glob("*.*"))
        (self.plugin / "src" / name).touch()
        self.environment()
        [installation] = set(self.installations.glob("*.*")) - before
        return installation

    def failure(self):
        process = self.launch()
        out, error = process.communicate()
        assert (process.returncode, out) == (1, "")
        return error


def environment_of(process):
    out, error = process.communicate()
    assert process.returncode == 0, error
    return dict(line.split("=", 1) for line in out.splitlines())


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def test_the_server_gets_the_users_folder_and_variables_and_none_of_uvs(user):
    user.before_installing("echo this would break the protocol")

    seen = user.environment(XAI_API_KEY="", OPENAI_API_KEY="a key", folder="theirs")

    assert (seen["PATH"], seen["PWD"]) == (str(user.bin), str(user.home))
    assert (seen["OPENAI_API_KEY"], seen["folder"]) == ("a key", "theirs")
    assert [name for name in seen if name.startswith(("UV_", "XAI_", "agentnave"))] == []


@pytest.mark.parametrize("excluded", ["grok, codex", '["grok", "codex"]', "'grok codex'"])
def test_the_users_lists_add_to_the_plugins_and_their_other_settings_win(user, excluded):
    own = {"EXCLUDED_PROVIDERS": excluded, "TOOLSETS": "terminal", "MAX_WAIT_SECONDS": "9"}

    seen = user.environment(AGENTNAVE_HTTP="8765", **{f"AGENTNAVE_{n}": v for n, v in own.items()})

    settings = read_settings(seen)
    assert settings.excluded_providers == {"gemini", "grok", "codex"}
    assert settings.toolsets == {"team", "workspace", "terminal"}
    assert (settings.max_wait_seconds, settings.http) == (9, None)


def test_it_installs_once_for_each_revision_of_the_source(user):
    user.before_installing('echo >> "$HOME/installs"')
    counts = []

    for file in ("src/first.py", "src/agentnave/cached.pyc", "src/agentnave/main.py"):
        (user.plugin / file).write_text("changed")
        user.environment()
        counts.append(len((user.home / "installs").read_text()))

    assert counts == [1, 1, 2]


def test_two_hosts_that_start_at_once_both_serve_from_one_installation(user):
    user.before_installing('echo > "$HOME/in.$$"; until [ -e "$HOME/go" ]; do sleep 0.05; done')
    processes = [user.launch(), user.launch()]
    try:
        eventually(lambda: len(list(user.home.glob("in.*"))) == 2)
    finally:
        (user.home / "go").touch()

    assert all(map(environment_of, processes))
    assert len({path.resolve() for path in user.installations.iterdir()}) == 1


def test_a_failed_installation_leaves_nothing_and_the_next_start_tries_again(user):
    user.before_installing('[ -e "$HOME/online" ] || { echo no route >&2; exit 2; }')

    assert "no route\nuv could not install" in user.failure()
    assert list(user.installations.iterdir()) == []
    (user.home / "online").touch()
    assert user.environment()


def test_it_says_so_if_uv_is_missing(user):
    (user.bin / "uv").unlink()

    assert "needs uv" in user.failure()


def test_a_host_still_gets_a_server_after_a_failure_and_its_one_tool_says_why(user):
    (user.bin / "uv").unlink()
    messages = [
        {"id": "first", "method": "server/discover"},
        {"method": "initialize", "params": {"protocolVersion": "2025-06-18"}, "id": 1},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
        {"id": 3, "method": "tools/call", "params": {"name": "installation_failed"}},
    ]

    out, _ = user.launch().communicate("".join(f"{json.dumps(one)}\n" for one in messages))

    replies = {reply["id"]: reply for reply in map(json.loads, out.splitlines())}
    assert list(replies) == ["first", 1, 2, 3] and replies["first"]["error"]["code"] == -32601
    assert replies[1]["result"]["protocolVersion"] == "2025-06-18"
    [tool] = replies[2]["result"]["tools"]
    assert "needs uv" in tool["description"] and replies[3]["result"]["isError"]


@pytest.mark.parametrize("lost", ["bin/agentnave-mcp", "agentnave/bin/python"])
def test_an_installation_that_has_lost_a_part_is_replaced(user, lost):
    (user.install_revision("first") / lost).unlink()

    assert user.environment()
    [link] = (path for path in user.installations.iterdir() if path.is_symlink())
    assert (link / lost).exists()


def leave_for(days, *paths):
    for path in paths:
        os.utime(path, (time.time() - days * 86400,) * 2)


def test_a_revision_is_removed_after_a_week_in_which_nothing_started_it_or_runs_from_it(user):
    unused, running, recent, current = map(user.install_revision, "abcd")
    killed, foreign = current.with_suffix(".killed"), user.installations / "the user's"
    killed.mkdir()
    foreign.mkdir()
    leave_for(8, unused, running, current, killed, foreign)
    leave_for(5, recent)
    server = ["sh", "-c", "read line", running / "agentnave/bin/python"]

    with subprocess.Popen(server, stdin=subprocess.PIPE):
        user.environment()

    kept = {path for one in (running, recent, current) for path in (one, one.with_suffix(""))}
    assert set(user.installations.iterdir()) == {*kept, foreign}


def test_nothing_is_removed_if_the_processes_cannot_be_listed(user):
    old, _ = map(user.install_revision, "ab")
    leave_for(8, old)
    (user.bin / "ps").unlink()

    assert user.environment() and old.exists()


def test_a_person_installs_and_checks_with_the_readmes_command_and_no_host_installs_again(user):
    [line] = re.findall(r"^sh plugin/start .*", example("README", "Install"), re.MULTILINE)
    write_program(user.bin / "server", 'echo "got=$*"')
    user.before_installing('echo >> "$HOME/installs"')

    first, second = user.run(line), user.run(line)

    assert (first.stdout, first.stderr.startswith("Installing")) == ("got=--check\n", True)
    assert (second.stdout, second.stderr) == (first.stdout, "")
    assert user.environment() == {"got": ""}
    assert (user.home / "installs").read_text() == "\n"


@pytest.mark.parametrize(
    ("flags", "words"), [("--check", "uv could not install"), ("--print-config zed", "Begin with")]
)
def test_a_person_gets_a_failure_in_words_and_no_server(user, flags, words):
    user.before_installing("exit 2")

    ended = user.run(f"sh plugin/start {flags}")

    assert (ended.returncode, ended.stdout, words in ended.stderr) == (1, "", True)
