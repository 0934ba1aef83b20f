"""An ACP agent is told to end its turn before its processes are ended."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.support.server import Server
from tests.support.standin import standin_env
from tests.support.waiting import eventually

AGENT = Path(__file__).parents[1] / "support" / "daemon_agent.py"


@pytest.mark.parametrize(
    ("manner", "arguments", "status"),
    [
        ("obeys", {}, "cancelled"),
        ("obeys", {"timeout_seconds": 3}, "timed_out"),
        ("obeys", {"budget": {"tool_calls": 1}}, "failed"),
        ("ignores", {}, "cancelled"),
    ],
)
def test_a_command_in_the_agents_daemon_ends_with_the_run(tmp_path, manner, arguments, status):
    running = tmp_path / "running"
    command = shlex.join([sys.executable, "-I", "-S", str(AGENT), str(running), manner])
    with Server(standin_env(tmp_path, ACP_GUEST=command)) as server:
        run = server.start(provider="guest", cwd=str(tmp_path), prompt="go", **arguments)
        if not arguments:
            eventually(running.exists)
            server.call("cancel_agent", invocation_id=run)
        result = server.result(run)

    assert result["status"] == status
    assert (tmp_path / "stopped").exists() == (manner == "obeys")
    assert "Aborted" not in str(result)
