"""What holds for any window, shown with real tmux and a stand-in TUI."""

import json
import os
import shlex
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from agentnave.adapters.providers.registry import BUILT_IN
from agentnave.domain.record import CHANGES_UNKNOWN_AFTER_RESTART
from tests.live.terminal.windows import (
    no_tmux_left,
    panes,
    private_socket,
    row_of,
    session_of,
    tmux,
    view,
    window_folders,
)
from tests.support.server import Server
from tests.support.waiting import eventually, is_alive

STANDIN = Path(__file__).with_name("standin_tui.py")
SECRET = "hunter2-hunter2"


class Room(ExitStack):
    """Every path in it is one that tmux or a shell would love to expand."""

    def __init__(self):
        super().__init__()
        # Not pytest's folder: a socket's path must be short.
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.work, self.bin = self.root / "w #(touch ran) $(touch ran);", self.root / "bin"
        temporary = self.root / "t #[x]%d'#(touch ran)"
        for folder in (self.work, self.bin, temporary):
            folder.mkdir()
        for name in ("tmux", "sleep", "touch", "sh"):
            (self.bin / name).symlink_to(shutil.which(name))
        agy = self.bin / "agy"
        agy.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(STANDIN)])} "$@"\n')
        agy.chmod(0o755)
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(self.root),
            "TMPDIR": str(temporary),
            "LANG": "C.UTF-8",
            **{f"AGENTNAVE_BIN_{name.upper()}": str(self.bin / "absent") for name in BUILT_IN},
            "AGENTNAVE_BIN_ANTIGRAVITY": str(agy),
            "AGENTNAVE_TOOLSETS": "terminal",
        }
        self.enter_context(no_tmux_left(self.env))

    def serve(self, env=(), **settings):
        settings = {f"AGENTNAVE_{name}": value for name, value in settings.items()}
        return self.enter_context(Server(self.env | dict(env) | settings, cwd=self.root))

    def task(self, prompt, **arguments):
        return {"provider": "antigravity", "cwd": str(self.work), "prompt": prompt, **arguments}

    def start(self, server, prompt, **arguments):
        return server.call("start_terminal_agent", **self.task(prompt, **arguments))

    def report(self):
        path = self.work / "report.json"
        eventually(path.exists)
        facts = json.loads(path.read_text())
        path.unlink()
        return facts


@pytest.fixture
def room():
    if not shutil.which("tmux"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("tmux is not installed")
    with Room() as room:
        yield room


def is_gone(facts):
    return not any(is_alive(facts[name]) for name in ("pid", "child"))


def test_the_cli_gets_this_servers_environment_and_its_text_as_text(room):
    tmux(room.env | {"STALE": "1"}, "new", "-d", "sleep", "600", socket=room.root / "s")
    room.enter_context(no_tmux_left(room.env, room.root / "s"))
    [stranger] = panes(room.env, room.root / "s")
    server = room.serve(
        {"FRESH": "1", "HIDDEN": "1", "CLAUDECODE": "1", "SECRET_TOKEN": SECRET},
        TMUX_SOCKET=room.root / "s",
        WITHHOLD_ENV="HIDDEN",
        MAX_OUTPUT_CHARS=2000,
    )
    text = "/report flood leak #(touch ran) $(touch ran) \x1b[2J ;"
    started = room.start(server, text, label="#(touch ran);")
    run, facts = started["invocation_id"], room.report()
    env = facts["env"]
    assert {"STALE", "HIDDEN", "CLAUDECODE", "TMUX", "AGENTNAVE_TOOLSETS"}.isdisjoint(env)
    assert (env["FRESH"], env["PWD"], env["AGENTNAVE_INVOCATION"]) == ("1", str(room.work), run)
    assert (facts["depth"], facts["in_foreground"]) == (1, True)
    assert facts["args"][-1] == f"--prompt-interactive=Task:\n{text.replace(chr(27), '␛')} "
    assert shlex.split(started["attach_read_only"])[1:5] == ["-S", f"{room.root}/s", "attach", "-r"]

    log = Path(started["log_path"])
    eventually(lambda: "the answer" in log.read_text())
    assert "it is [redacted]" in view(server, started["pane"], "screen")
    pages, cursor = [], "0"
    while "the answer" not in "".join(pages):
        page = server.call("read_agent", invocation_id=run, view="log", cursor=cursor)
        assert len(json.dumps(page, ensure_ascii=False)) <= 2000
        pages, cursor = [*pages, page["text"]], page["next_cursor"]
    assert "".join(pages) == log.read_text()
    assert "\nline 0 of the flood\n" in log.read_text()
    files = [path for path in log.parent.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in files)

    assert "Unknown invocation_id" in server.error("cancel_agent", invocation_id=stranger)
    assert server.call("cancel_agent", invocation_id=run)["result"]["status"] == "cancelled"
    assert is_gone(facts)
    assert (panes(room.env, room.root / "s"), window_folders(room.env)) == ([stranger], [])
    assert not [*room.root.rglob("ran"), *Path("/").glob("ran")]


def test_a_killed_server_leaves_its_run_to_the_next_and_a_live_one_keeps_it(room):
    state = room.root / "state"
    first = room.serve(STATE_DIR=state)
    run = room.start(first, "report think")["invocation_id"]
    facts, second = room.report(), room.serve(STATE_DIR=state)
    assert "pane" not in row_of(second, run)
    first.process.kill()
    first.process.wait()
    stricter = room.serve(EXCLUDED_PROVIDERS="antigravity")
    assert "Unknown invocation_id" in stricter.error("wait_agent", invocation_id=run)

    assert row_of(second, run)["state"] == "running"
    (room.work / "go").touch()
    result = second.result(run)
    assert result["status"] == "succeeded"
    assert "the answer" in result["output"]
    assert any("inferred" in warning for warning in result["warnings"])
    assert CHANGES_UNKNOWN_AFTER_RESTART in result["warnings"]

    tmux(room.env, "kill-server")
    eventually(lambda: not row_of(second, run)["pane_alive"])
    assert is_gone(facts)
    assert row_of(second, run)["status"] == "succeeded"
    assert window_folders(room.env) == []


def test_the_time_out_holds_with_no_server(room):
    server = room.serve()
    run = room.start(server, "report think", timeout_seconds=4)["invocation_id"]
    facts = room.report()
    server.close()
    eventually(lambda: not panes(room.env))
    assert is_gone(facts)
    assert room.serve().result(run)["status"] == "timed_out"
    assert window_folders(room.env) == []


def test_a_window_that_fails_says_why_and_leaves_nothing(room):
    server = room.serve()
    abandoned = private_socket(room.env).parent / "another-socket" / "window"
    abandoned.parent.parent.mkdir(0o700)
    abandoned.mkdir(parents=True)
    os.utime(abandoned, (0, 0))
    missing = room.start(server, "anything", provider="claude")
    assert (missing["result"]["error"]["reason"], missing.get("attach")) == ("not_installed", None)

    error = server.result(room.start(server, "crash")["invocation_id"])["error"]
    assert (error["reason"], error["details"].splitlines()[-1]) == ("crashed", "gave up")

    started, facts = room.start(server, "report think"), room.report()
    tmux(room.env, "kill-pane", "-t", started["pane"])
    assert "closed from outside" in server.result(started["invocation_id"])["error"]["message"]
    assert is_gone(facts)

    started, facts = room.start(server, "report think"), room.report()
    assert facts["keeper"] == os.getsid(facts["pid"])  # and not what adopts the CLI after it
    os.kill(facts["keeper"], signal.SIGKILL)
    assert server.result(started["invocation_id"])["error"]["code"] == "supervision_lost"
    assert is_gone(facts)
    assert (panes(room.env), window_folders(room.env)) == ([], [])


def test_a_queued_run_has_its_address_before_its_window(room):
    server = room.serve(MAX_CONCURRENT=1)
    first, queued = room.start(server, "think"), room.start(server, "report think")
    assert "pane" not in queued
    assert "no open window" in server.error("watch_agent", invocation_id=queued["invocation_id"])
    server.call("cancel_agent", invocation_id=first["pane"])
    room.report()
    assert tmux(room.env, "has-session", "-t", session_of(queued)).returncode == 0
    assert "not a key" in server.error("press_keys", invocation_id=first["pane"], keys=["rm -rf"])


def test_watching_says_what_it_did_and_never_fails_a_launch(room):
    server = room.serve(WATCH="terminal")
    first = room.start(server, "think")
    if sys.platform == "linux":
        assert "no display" in first["watch"]
    reply = server.call("watch_agent", invocation_id=first["pane"], watch="switch")
    assert "no client is attached" in reply["watch"]
    server.close()

    # A second tmux is the terminal emulator.
    emulator = room.root / "emulator"
    room.enter_context(no_tmux_left(room.env, emulator))
    template = f"tmux -f /dev/null -S {emulator} new-session -d 'TMUX= exec {{command}}'"
    server = room.serve(TERMINAL=template)
    reply = server.call("watch_agent", invocation_id=first["pane"], watch="terminal")
    assert reply["watch"].startswith("Started")

    def watched():
        return tmux(room.env, "list-clients", "-F", "#{session_name}").stdout.split()

    eventually(lambda: watched() == [session_of(first)])
    second = room.start(server, "think", watch="switch")
    assert second["watch"].startswith("Switched")
    assert watched() == [session_of(second)]


def test_a_run_in_its_window_allows_a_restart_of_the_host_and_a_queued_one_does_not(room):
    server = room.serve(HOST_COMMAND="true", MAX_CONCURRENT=1)
    shown, queued = (room.start(server, "think")["invocation_id"] for _ in range(2))

    assert f"these runs: {queued}." in server.error("restart_host", dry_run=True)
    server.call("cancel_agent", invocation_id=queued)
    assert server.call("restart_host", dry_run=True)["command"] == "true"
    assert server.call("cancel_agent", invocation_id=shown)["result"]["status"] == "cancelled"
