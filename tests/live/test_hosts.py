"""Real CLIs at both ends. Each host is registered with what `--print-config` prints for it."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.live.lab import answer_of, server_environment
from tests.rig import Sandbox, ScriptedModel
from tests.support.http_server import TOKEN, HttpServer
from tests.support.manual import example
from tests.support.server import PATIENCE, Server

pytestmark = pytest.mark.usefixtures("pinned_clis")

INSTALLED = Path(sys.executable).with_name("agentnave-mcp")
ONE_TURN = {
    "claude": "claude -p",
    "codex": "codex exec",
    "gemini": "GEMINI_CLI_TRUST_WORKSPACE=true gemini",
    "opencode": "opencode run",
    "grok": "grok --prompt-file /dev/stdin",
    "codebuddy": "codebuddy -p",
}
SLOW = pytest.mark.skipif(
    not os.environ.get("RIG_SLOW"), reason="it idles 30 s before starting a server; set RIG_SLOW=1"
)
# Longer than any reply. Its quotes take twice the room in JSON.
LONG_ANSWER = " ".join(f'"w{number}"' for number in range(3000))


@contextmanager
def user_with(*providers):
    with ScriptedModel() as model, Sandbox(model.url, *providers) as box:
        yield model, box


def execute(box, command, env=None, stdin=""):
    ended = subprocess.run(
        command,
        cwd=box.work,
        env={name: str(value) for name, value in (env or box.env).items()},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert ended.returncode == 0, ended
    return ended


def register(box, host, again=False, **settings):
    """Do as the command says, to the letter."""
    printed = execute(box, [INSTALLED, "--print-config", host], server_environment(box, **settings))
    if again and (removal := re.search(r"first run `(.*)`", printed.stderr)):
        execute(box, ["sh", "-c", removal[1]])
    if file := re.search(r"Merge that into ~/(\S+),", printed.stderr):
        merge(box.home / file[1], printed.stdout)
    else:
        execute(box, ["sh", "-e"], stdin=printed.stdout)
    if again:
        return
    if approval := re.search(r"merge this into ~/(\S+):(\n.*)", printed.stderr, re.DOTALL):
        merge(box.home / approval[1], approval[2])


def merge(file, text):
    file.parent.mkdir(exist_ok=True)
    before = file.read_text() if file.exists() else ""
    if file.suffix == ".toml":
        file.write_text(before + text)
    else:
        file.write_text(json.dumps(json.loads(before or "{}") | json.loads(text)))


def start_step(box, provider, *steps):
    task = {"provider": provider, "cwd": str(box.work), "prompt": "\n".join(steps)}
    return f"MCP:start_agent:{json.dumps(task | {'wait_timeout_seconds': 270})}"


def outputs_seen(model, host):
    return [request for request in model.requests if request.cli == host][-1].tool_outputs


@pytest.mark.parametrize(
    ("host", "provider"),
    [
        ("claude", "codex"),
        ("codex", "claude"),
        ("gemini", "claude"),
        ("opencode", "claude"),
        ("grok", "claude"),
        pytest.param("codebuddy", "claude", marks=SLOW),
    ],
)
def test_a_host_delegates_and_gets_the_reply_whole_but_cannot_start_itself(host, provider):
    with user_with(host, provider) as (model, box):
        # Nothing of the first registration may outlast the second.
        register(box, host, EXCLUDED_PROVIDERS=provider, ALLOWED_ROOTS=box.home)
        register(box, host, again=True)
        # Codex hides from its servers the key that claude needs, and so does Gemini CLI.
        steps = [start_step(box, host, "SAY:no"), start_step(box, provider, f"SAY:{LONG_ANSWER}")]

        execute(box, ["sh", "-c", ONE_TURN[host]], stdin="\n".join(steps))

    *earlier, reply = outputs_seen(model, host)
    assert any("excluded by this host" in output for output in earlier), earlier
    assert re.search(r"status\W+succeeded", reply), reply
    # AgentNave's own cut keeps the start and says where the rest is. A host's would leave a gap.
    assert "has all]" in reply
    words = [int(number) for number in re.findall(r'"w(\d+)\\', reply)]
    assert words == list(range(len(words)))
    assert len(words) > 500
    assert {request.cli for request in model.requests} == {host, provider}


@pytest.mark.parametrize(("subagent", "other"), [("claude", "codex"), ("codex", "claude")])
def test_a_subagent_that_has_agentnave_registered_cannot_start_another(subagent, other):
    with user_with(subagent, other) as (model, box):
        register(box, subagent)
        with Server(server_environment(box), cwd=box.root) as server:
            prompt = start_step(box, other, "SAY:nested")
            result = server.run(provider=subagent, cwd=str(box.work), prompt=prompt)

    assert "AGENTNAVE_MAX_DEPTH=1 forbids" in answer_of(result)
    assert {request.cli for request in model.requests} == {subagent}


def test_claude_code_delegates_over_http_with_the_token_left_in_the_environment():
    with user_with("claude", "codex") as (model, box), HttpServer(server_environment(box)) as web:
        adding = example("http", "Streamable HTTP", 1).replace("8765", str(web.port))
        execute(box, ["sh", "-e"], stdin=adding)
        turn = [
            "claude",
            "-p",
            start_step(box, "codex", "SAY:far"),
            "--allowedTools=mcp__agentnave",
        ]

        execute(box, turn, box.env | {"AGENTNAVE_HTTP_TOKEN": TOKEN})

    assert json.loads(outputs_seen(model, "claude")[-1])["result"]["output"] == "far"


def test_the_manuals_line_for_codex_works_the_first_time_and_again():
    with user_with("codex") as (_, box):
        (box.bin / "agentnave-mcp").symlink_to(INSTALLED)
        line = example("install", "Register it with a host", 1)
        for level in ("edit", "full"):
            execute(box, ["sh", "-e"], server_environment(box, MAX_ACCESS=level), stdin=line)

        entry = json.loads(execute(box, ["codex", "mcp", "get", "agentnave", "--json"]).stdout)

    assert entry["transport"]["env"]["AGENTNAVE_MAX_ACCESS"] == "full"


def test_a_check_reads_the_real_clis_without_a_model_turn():
    with user_with("claude", "codex") as (model, box):
        printed = execute(box, [INSTALLED, "--check"], server_environment(box)).stdout

    assert re.search(r"claude +2\.\d+\.\d+, signed in", printed), printed
    assert printed.endswith("Usable: claude, codex.\n"), printed
    assert model.requests == []
