"""The terminal tools' guards, on a server that can find neither tmux nor any CLI."""

from contextlib import ExitStack

import pytest

from agentnave.adapters.posix.keeper.executables import SYSTEM_FOLDERS, ExecutableSearch
from agentnave.adapters.providers.registry import BUILT_IN
from agentnave.adapters.tmux.client import Tmux
from tests.support.launching import script
from tests.support.server import Server

TOOLS = {"start_terminal_agent", "watch_agent", "press_keys"}


@pytest.fixture
def serve(tmp_path):
    def serve(**settings):
        settings |= {f"BIN_{name.upper()}": tmp_path / "absent" for name in BUILT_IN}
        env = dict.fromkeys(("PATH", "HOME", "TMPDIR"), tmp_path)
        env |= {f"AGENTNAVE_{name}": value for name, value in settings.items()}
        return servers.enter_context(Server(env))

    with ExitStack() as servers:
        yield serve


@pytest.fixture
def task(tmp_path):
    return {"provider": "claude", "prompt": "hi", "cwd": str(tmp_path)}


def test_the_tools_and_views_exist_only_with_the_toolset(serve):
    def offered(server):
        tools = {tool["name"]: tool for tool in server.request("tools/list")["tools"]}
        views = tools["read_agent"]["inputSchema"]["properties"]["view"]["enum"]
        return TOOLS & tools.keys(), {"screen", "log"} & set(views)

    assert offered(serve()) == (set(), set())
    assert offered(serve(TOOLSETS="terminal")) == (TOOLS, {"screen", "log"})


def test_every_guard_of_start_agent_applies(serve, task, tmp_path):
    server = serve(
        TOOLSETS="terminal", EXCLUDED_PROVIDERS="codex", MAX_ACCESS="edit", ALLOWED_ROOTS=tmp_path
    )
    refusals = {
        "excluded by this host": {"provider": "codex"},
        "AGENTNAVE_MAX_ACCESS": {"access": "ask"},
        "AGENTNAVE_ALLOWED_ROOTS": {"cwd": str(tmp_path.parent)},
        "cannot run in a terminal": {"provider": "grok"},
        "has no option": {"provider_options": {"max_budget_usd": 1}},
        "has no argument output_schema": {"output_schema": {}},
        "put the bulk in a file": {"prompt": "x" * 40_000},
    }
    for words, change in refusals.items():
        assert words in server.error("start_terminal_agent", **task | change)
    assert "MAX_ACCESS=ask" in server.error("press_keys", invocation_id="%0", keys=["Enter"])
    assert server.call("list_agents")["agents"] == []


def test_a_subagent_cannot_open_a_window(serve, task):
    nested = serve(TOOLSETS="terminal", INVOCATION="outer")
    assert "MAX_DEPTH" in nested.error("start_terminal_agent", **task)


@pytest.mark.parametrize(
    ("version", "is_refused"),
    [("2.9a", True), ("3.0a", True), ("3.1", False), ("next-3.10", False), ("master", False)],
)
def test_a_tmux_that_is_too_old_is_refused_with_the_version_needed(tmp_path, version, is_refused):
    script(tmp_path / "tmux", f"#!/bin/sh\necho tmux {version}\n")

    problem = Tmux((), {}, ExecutableSearch({"PATH": str(tmp_path)}, ())).problem()

    assert problem == (
        f"need tmux 3.1 or later, and {tmp_path}/tmux is {version}" if is_refused else None
    )


def test_an_old_tmux_opens_no_window(serve, task, tmp_path):
    script(tmp_path / "tmux", "#!/bin/sh\necho tmux 2.7\n")

    assert "3.1 or later" in serve(TOOLSETS="terminal").error("start_terminal_agent", **task)


@pytest.mark.skipif(
    any(ExecutableSearch({"PATH": "/absent"}, SYSTEM_FOLDERS).copies("tmux")),
    reason="this machine has tmux where it is found without a PATH",
)
def test_without_tmux_the_refusal_says_so(serve, task):
    assert "need tmux" in serve(TOOLSETS="terminal").error("start_terminal_agent", **task)
