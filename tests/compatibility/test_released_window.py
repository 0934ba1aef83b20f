"""A window that a release opened still gives its results, and its hook still decides."""

import json
import subprocess

import pytest

from tests.compatibility.comparison import differences
from tests.compatibility.window_files import lay_out
from tests.support.standin import standin_env
from tests.support.standin_server import StandinServer


def test_both_turns_have_their_results(release, tmp_path):
    window, _ = lay_out(release, tmp_path)
    standin_env(tmp_path)
    # The window has closed. This also keeps the server from finding the machine's tmux.
    (tmp_path / "bin/tmux").write_text("#!/bin/sh\necho 'no server running' >&2\nexit 1\n")
    (tmp_path / "bin/tmux").chmod(0o755)
    with StandinServer(tmp_path, env={"TMPDIR": tmp_path / "tmp"}, TOOLSETS="terminal") as server:
        results = {run: server.result(run) for run in window["results"]}
    assert len(results) == 2
    assert list(differences(window["results"], results)) == []


@pytest.mark.parametrize(
    ("access", "tool", "target", "decision"),
    [
        ("edit", "Write", "work/new", "allow"),
        ("edit", "Write", "outside", "deny"),
        ("edit", "Write", "work/link/outside", "deny"),
        ("edit", "Bash", None, "deny"),
        ("read_only", "Write", "work/new", "deny"),
        ("ask", "Bash", None, "ask"),
        ("full", "Bash", None, "allow"),
    ],
)
def test_the_hook_command_decides(release, tmp_path, access, tool, target, decision):
    window, folder = lay_out(release, tmp_path)
    (tmp_path / "work/link").symlink_to(tmp_path)
    level = "'\"'\"'{}'\"'\"'".format  # a Python string inside a shell word
    assert window["hook"].count(level("edit")) == 1
    arguments = {"file_path": str(tmp_path / target)} if target else {"command": "make"}
    call = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments}
    done = subprocess.run(
        ["/bin/sh", "-c", window["hook"].replace(level("edit"), level(access))],
        input=json.dumps(call | {"cwd": str(tmp_path / "work")}),
        env={},
        cwd=tmp_path / "work",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == decision
    signals = (folder / "signals").read_text(encoding="utf-8")
    added = signals.removeprefix(window["files"]["signals"])
    assert ("PermissionDenied" in added) == (decision == "deny")
