"""`--check` and `--print-config`. tests/live/test_hosts.py gives the latter to the real hosts."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from agentnave.adapters.hosts.table import HOSTS, longest_wait
from agentnave.adapters.providers.registry import BUILT_IN
from tests.support.server import COMMAND, Server
from tests.support.standin import standin_env

SECRET = "hunter2-hunter2-hunter2"


def run(folder, *flags, command=COMMAND, variables=None, **settings):
    env = standin_env(folder, **settings) | (variables or {})
    return subprocess.run([*command, *flags], cwd=folder, env=env, capture_output=True, text=True)


def entry_in(host, text):
    """The whole of stdout must parse as what that host takes."""
    if host == "claude":
        return json.loads(shlex.split(text)[-1])
    document = tomllib.loads(text) if host in ("codex", "grok") else json.loads(text)
    [servers] = document.values()
    return servers["agentnave"]


def launch_in(entry):
    if "environment" in entry:
        return entry["command"], entry["environment"]
    return [entry["command"], *entry["args"]], entry["env"]


def claude_that_prints(folder, status):
    script = folder / "claude"
    script.write_text(f"#!/bin/sh\n[ \"$1\" = auth ] && echo '{status}' || echo 9.8.7\n")
    script.chmod(0o755)
    return script


def test_a_check_shows_versions_sign_in_and_the_settings_in_force(tmp_path):
    claude = claude_that_prints(tmp_path, '{"loggedIn": true, "authMethod": "oauth"}')

    ended = run(
        tmp_path, "--check", "--max-access=edit", BIN_CLAUDE=claude, EXCLUDED_PROVIDERS="grok"
    )

    assert ended.returncode == 0
    for row in (
        r"claude +9\.8\.7 \(tested with .*\), signed in \(oauth\)",
        r"codex +not installed where AGENTNAVE_BIN_CODEX says.*",
        r"grok +excluded",
        r"when a run is stopped: .+",
        r"MAX_ACCESS +edit",
        r"MAX_CONCURRENT +8",
        r"Usable: claude\." + (".*" if sys.platform != "linux" else ""),
    ):
        assert re.search(rf"^ *{row}$", ended.stdout, re.MULTILINE), ended.stdout


@pytest.mark.parametrize("why", ["missing", "signed out", "excluded", "broken"])
def test_a_check_fails_when_no_provider_is_usable(tmp_path, why):
    (tmp_path / "broken").write_text("#!/bin/sh\nexit 127\n")
    (tmp_path / "broken").chmod(0o755)
    settings = {
        "missing": {"BIN_CLAUDE": tmp_path / "nothing"},
        "signed out": {"BIN_CLAUDE": claude_that_prints(tmp_path, '{"loggedIn": false}')},
        "excluded": {"EXCLUDED_PROVIDERS": "claude"},
        "broken": {"BIN_CLAUDE": tmp_path / "broken"},
    }[why]

    ended = run(tmp_path, "--check", **settings)

    assert ended.returncode == 1
    assert ended.stdout.splitlines()[-1].startswith("No provider is usable.")


def test_a_check_prints_no_secret_and_opens_no_journal(tmp_path):
    ended = run(
        tmp_path,
        "--check",
        HTTP="8765",
        HTTP_TOKEN="tiny7",
        ARGS_CODEX=f"--key {SECRET}",
        ACP_OWN=f"{tmp_path}/agent --key={SECRET}",
        REMOTE_FAR=f"carrier -p {SECRET}",
        STATE_DIR=tmp_path / "state",
    )

    assert re.search(r"HTTP_TOKEN +set\n", ended.stdout)
    assert not re.search(f"{SECRET}|tiny7", ended.stdout + ended.stderr)
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("host", HOSTS)
def test_a_registration_excludes_its_host_and_carries_all_settings_but_the_token(tmp_path, host):
    awkward = 'it\'s "odd" \\ 😀\x7f\nand long'
    standin_env(tmp_path)
    before = set(tmp_path.rglob("*"))

    ended = run(
        tmp_path,
        *("--print-config", host, "--max-access", "full", "--max-wait-seconds", "500"),
        variables={"XAI_API_KEY": SECRET},
        MAX_ACCESS="edit",
        EXCLUDED_PROVIDERS="Antigravity",
        GUIDANCE_CLAUDE=awkward,
        BIN_CODEX="tools/codex",
        HTTP="8765",
        HTTP_TOKEN=SECRET,
        TYPO="1",
    )

    entry = entry_in(host, ended.stdout)
    command, env = launch_in(entry)
    assert Path(command[0]).is_absolute()
    wanted = {
        "EXCLUDED_PROVIDERS": f"antigravity,{host}" if host in BUILT_IN else "antigravity",
        "MAX_ACCESS": "full",
        "MAX_WAIT_SECONDS": "500",
        "GUIDANCE_CLAUDE": awkward,
        "BIN_CODEX": str(tmp_path.resolve() / "tools/codex"),
        **dict.fromkeys(("HTTP", "HTTP_TOKEN", "TYPO")),
    }
    assert {name: env.get(f"AGENTNAVE_{name}") for name in wanted} == wanted
    if host == "codebuddy":
        assert "MCP_TOOL_TIMEOUT=560000" in ended.stderr
    elif host in ("cursor", "vscode", "claude-desktop"):
        assert "cannot set the time-out" in ended.stderr
    elif host == "zed":
        assert entry["timeout"] == 560
    else:
        assert (entry.get("timeout") or entry["tool_timeout_sec"] * 1000) == 560_000
    assert SECRET not in ended.stdout + ended.stderr
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("host", "key", "more", "wait"),
    [
        ("cursor", "mcpServers", {"type": "stdio"}, "50"),
        ("vscode", "servers", {"type": "stdio"}, "50"),
        ("copilot", "mcpServers", {"type": "local", "tools": ["*"], "timeout": 330_000}, "270"),
        ("claude-desktop", "mcpServers", {}, "50"),
        ("zed", "context_servers", {"timeout": 330}, "270"),
    ],
)
def test_a_host_that_was_not_run_is_marked_and_its_entry_starts_a_server(
    tmp_path, host, key, more, wait
):
    ended = run(tmp_path, "--print-config", host)

    entry = json.loads(ended.stdout)[key]["agentnave"]
    command, env = launch_in(entry)
    assert {name: entry[name] for name in entry.keys() - {"command", "args", "env"}} == more
    assert env["AGENTNAVE_MAX_WAIT_SECONDS"] == wait
    assert env.get("PATH") == (str(tmp_path / "bin") if host == "claude-desktop" else None)
    assert "never run there" in ended.stderr
    with Server(standin_env(tmp_path) | env, command=command, cwd=tmp_path) as server:
        assert server.run(provider="claude", prompt="pass", cwd=str(tmp_path))["output"] == "done"


def test_a_wait_is_cut_to_fit_the_longest_time_out_that_a_host_takes(tmp_path):
    ended = run(tmp_path, "--print-config", "zed", "--max-wait-seconds", "900")

    entry = entry_in("zed", ended.stdout)
    assert (entry["env"]["AGENTNAVE_MAX_WAIT_SECONDS"], entry["timeout"]) == ("540", 600)
    assert "cut to 540 s" in ended.stderr


def test_a_host_excludes_the_operators_agent_of_its_own_name(tmp_path):
    printed = run(tmp_path, "--print-config", "cursor", ACP_CURSOR="agent acp").stdout

    assert entry_in("cursor", printed)["env"]["AGENTNAVE_EXCLUDED_PROVIDERS"] == "cursor"


@pytest.mark.parametrize(
    ("host", "variable", "file"),
    [
        ("codex", "CODEX_HOME", "/moved/config.toml,"),
        ("gemini", "GEMINI_CLI_HOME", "/moved/.gemini/settings.json,"),
        ("claude", "CLAUDE_CONFIG_DIR", "/moved/settings.json:"),
    ],
)
def test_the_advice_names_the_file_that_a_moved_host_reads(tmp_path, host, variable, file):
    ended = run(tmp_path, "--print-config", host, variables={variable: "/moved/"})

    assert f" into {file}" in ended.stderr


@pytest.mark.parametrize("host", ["codex", "grok"])
def test_a_second_registration_is_not_appended_to_a_file_that_it_would_break(tmp_path, host):
    env = standin_env(tmp_path)
    file = Path(env["HOME"], f".{host}/config.toml")
    file.parent.mkdir(parents=True)
    file.write_text('[mcp_servers.other]\ncommand = "other"')

    def append():
        with file.open("a") as end:
            command = [*COMMAND, "--print-config", host]
            return subprocess.run(command, env=env, stdout=end, stderr=subprocess.PIPE, text=True)

    first, second = append(), append()

    assert (first.returncode, second.returncode) == (0, 2)
    assert list(tomllib.loads(file.read_text())["mcp_servers"]) == ["other", "agentnave"]
    assert HOSTS[host].removal in second.stderr
    assert entry_in(host, run(tmp_path, "--print-config", host).stdout)


def test_a_host_that_filters_variables_is_given_the_names_that_providers_need(tmp_path):
    names = ("ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "CLAUDE_CODE_SESSION_ID", "BANK_TOKEN")
    names += ("CODEX_THREAD_ID", "QWEN_CODE_MODEL")
    setup = {"variables": dict.fromkeys(names, "x"), "WITHHOLD_ENV": "OPENAI_API_KEY"}

    codex, gemini = (
        entry_in(host, run(tmp_path, "--print-config", host, **setup).stdout)
        for host in ("codex", "gemini")
    )

    assert set(codex["env_vars"]) & set(names) == {"ANTHROPIC_BASE_URL"}
    assert {name: gemini["env"][name] for name in names if name in gemini["env"]} == {
        "ANTHROPIC_BASE_URL": "${ANTHROPIC_BASE_URL}"
    }


def test_the_printed_command_serves_from_a_project_that_has_modules_of_the_same_names(tmp_path):
    printed = run(tmp_path, "--print-config", "codex").stdout
    command, env = launch_in(entry_in("codex", printed))
    (tmp_path / "anyio.py").write_text("raise SystemExit(1)")

    with Server(standin_env(tmp_path) | env, command=command, cwd=tmp_path) as server:
        refusal = server.error("start_agent", provider="codex", prompt="x", cwd=str(tmp_path))

    assert "excluded by this host" in refusal


def test_the_installed_command_is_printed_by_the_link_that_survives_an_upgrade(tmp_path):
    (tmp_path / "agentnave-mcp").symlink_to(Path(sys.executable).with_name("agentnave-mcp"))

    printed = run(tmp_path, "--print-config", "grok", command=["./agentnave-mcp"]).stdout

    assert launch_in(entry_in("grok", printed))[0] == [str(tmp_path.resolve() / "agentnave-mcp")]


def test_an_unknown_host_is_refused_with_the_known_ones(tmp_path):
    ended = run(tmp_path, "--print-config", "emacs")

    assert (ended.returncode, ended.stdout) == (2, "")
    assert all(host in ended.stderr for host in HOSTS)


@pytest.mark.parametrize(
    "flag", ["--version", "--help", "--check", "--print-config=codex", "--check-provider=claude"]
)
def test_a_flag_ends_quietly_when_its_reader_has_gone(tmp_path, flag):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as stdout:
        ended = subprocess.run(
            [*COMMAND, flag],
            env=standin_env(tmp_path),
            input=b"yes\n",
            stdout=stdout,
            stderr=subprocess.PIPE,
        )

    assert ended.returncode == 141
    assert b"BrokenPipeError" not in ended.stderr


def test_ctrl_c_ends_a_check_with_one_word(tmp_path):
    os.mkfifo(asked := tmp_path / "asked")
    (slow := tmp_path / "slow").write_text(f"#!/bin/sh\necho >{asked}\nexec /bin/sleep 30\n")
    slow.chmod(0o755)
    with subprocess.Popen(
        [*COMMAND, "--check"],
        env=standin_env(tmp_path, BIN_CLAUDE=slow),
        stderr=subprocess.PIPE,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as check:
        asked.read_text()
        check.send_signal(signal.SIGINT)

        assert (check.communicate()[1], check.returncode) == (b"\nInterrupted.\n", 130)


def redirected(how):
    return ("/bin/sh", "-c", f'exec "$@" {how}', "sh", *COMMAND)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_registration_that_cannot_be_written_is_one_line_and_a_failure(tmp_path):
    ended = run(tmp_path, "--print-config=codex", command=redirected(">/dev/full"))

    assert ended.returncode == 1
    assert ended.stderr == "Could not write to stdout: No space left on device.\n"


@pytest.mark.parametrize("flags", [[], ["--print-config=codex"]])
def test_closed_streams_count_as_dev_null(tmp_path, flags):
    assert run(tmp_path, *flags, command=redirected("<&- >&- 2>&-")).returncode == 0


@pytest.mark.parametrize("flags", [["--check"], ["--print-config", "claude"]])
def test_neither_flag_imports_the_sdk(tmp_path, flags):
    ended = run(tmp_path, *flags, variables={"PYTHONPROFILEIMPORTTIME": "1"})

    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "agentnave.settings" in imported
    assert "mcp" not in imported


@pytest.mark.parametrize(
    ("client", "seconds"), [("grok-shell-x", 270), ("claude-code", 270), ("opencode", 50), ("", 50)]
)
def test_without_a_registration_only_a_patient_host_gets_long_waits(client, seconds):
    assert longest_wait(client) == seconds
