"""MCP's own conformance suite and TypeScript client, against the real server and a stand-in CLI."""

import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from agentnave.adapters.providers.registry import BUILT_IN
from tests.rig import require_isolation
from tests.rig.clis import OTHER_PINS, pinned_executable
from tests.support.http_server import TOKEN, HttpServer
from tests.support.server import COMMAND, HANDSHAKE, PATIENCE, STATELESS
from tests.support.standin import standin_env
from tests.support.token_proxy import with_token

pytestmark = pytest.mark.usefixtures("pinned_clis")

MANUAL = (Path(__file__).parents[2] / "docs/protocol.md").read_text()
# What a check says when it needs a tool of the suite's own example server.
NEEDS_A_FIXTURE = re.compile(r"no such tool|^Not testable: |fixture from Check \d unavailable")


def pinned(name):
    return pinned_executable(name, OTHER_PINS[name])


def node(folder, *arguments):
    require_isolation()
    return subprocess.run(
        [pinned("node"), *arguments],
        cwd=folder,
        env={"HOME": str(folder)},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def documented(column):
    """From the manual's table: each scenario, with how many of its checks pass."""
    rows = re.findall(r"^\| `([a-z0-9-]+)` \|(.*)\|$", MANUAL, re.MULTILINE)
    cells = {name: rest.split("|")[column].strip() for name, rest in rows}
    return {name: int(cell) for name, cell in cells.items() if cell}


@pytest.fixture(scope="module")
def url(tmp_path_factory, pinned_clis):
    with HttpServer(standin_env(tmp_path_factory.mktemp("http"))) as web, with_token(web) as found:
        yield found


@pytest.mark.extended
@pytest.mark.parametrize(
    ("column", "choice"),
    [(0, ["--spec-version", HANDSHAKE]), (1, ["--spec-version", STATELESS]), (2, [])],
    ids=[HANDSHAKE, STATELESS, "tasks"],
)
def test_the_scenarios_that_the_manual_lists_pass(url, tmp_path, column, choice):
    expected = documented(column)
    # An extension's scenarios belong to no version, so they are named one by one.
    runs = [["--suite", "all", *choice]] if choice else [["--scenario", name] for name in expected]
    for run in runs:
        node(tmp_path, pinned("conformance"), "server", "--url", url, "-o", tmp_path, *run)

    passed, wrong = {}, []
    for name in expected:
        [file] = tmp_path.glob(f"server-{name}-20*/checks.json")
        checks = json.loads(file.read_text())
        passed[name] = sum(check["status"] == "SUCCESS" for check in checks)
        wrong += [
            check
            for check in checks
            if check["status"] in ("FAILURE", "WARNING")
            and not NEEDS_A_FIXTURE.search(check.get("errorMessage", ""))
        ]
    assert expected
    assert (wrong, passed) == ([], expected)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("mode", "version"), [("legacy", HANDSHAKE), ("auto", STATELESS)])
def test_the_official_client_uses_every_tool_a_form_the_resources_and_the_prompt(
    tmp_path, transport, mode, version
):
    env = standin_env(tmp_path, APPROVER="user")
    with ExitStack() as stack:
        server = {"command": COMMAND[0], "args": COMMAND[1:], "env": env}
        if transport == "http":
            server = {"url": stack.enter_context(HttpServer(env)).url, "token": TOKEN}
        entry = str(pinned("mcp-client").resolve())
        given = {"entry": entry, "mode": mode, "server": server, "cwd": str(tmp_path / "home")}
        ended = node(tmp_path, Path(__file__).with_name("official_client.mjs"), json.dumps(given))

    assert (ended.returncode, ended.stderr) == (0, "")
    seen = json.loads(ended.stdout)
    [form] = seen.pop("forms")
    assert "make" in form
    assert len(seen.pop("tools")) == 9
    assert seen == {
        "errors": [],
        "version": version,
        **dict.fromkeys(("output", "page", "resource"), "allow"),
        "waited": "succeeded",
        "cancelled": "cancelled",
        "finished": 1,
        "runs": 2,
        "providers": len(BUILT_IN),
        "refused": True,
        "unknown": -32602,
        "templates": 2,
        "prompt": "user",
    }
