"""The real server while the SDK loads, and as the SDK takes over. The test decides when that is."""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from tests.support.early import line_of, opening_lines
from tests.support.import_gate import Gate
from tests.support.server import HANDSHAKE, PATIENCE, STATELESS
from tests.support.standin import standin_env

ERAS = (HANDSHAKE, STATELESS)
# kqueue refuses /dev/null, and is silent at the end of a file.
AS_ON_KQUEUE = """
import errno, os, stat, sys, anyio

async def wait_readable(descriptor):
    if stat.S_ISCHR(os.fstat(descriptor).st_mode):
        raise OSError(errno.EINVAL, "Invalid argument")
    await anyio.sleep_forever()

anyio.wait_readable = wait_readable
from agentnave.main import main
sys.exit(main([]))
"""


class Loading(subprocess.Popen):
    """A server that cannot import the SDK until `load` is called."""

    def __init__(self, folder, env):
        gate = Gate(folder)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__(gate.command(), env=env, **pipes)
        self.load = gate.open

    def __exit__(self, *details):
        self.kill()
        with suppress(BrokenPipeError):
            super().__exit__(*details)

    def send(self, *lines):
        self.stdin.write(b"".join(lines))
        self.stdin.flush()

    def replies(self, count):
        return [json.loads(self.stdout.readline()) for _ in range(count)]

    def ask(self, lines):
        self.send(*lines)
        return self.replies(sum(b'"id"' in line for line in lines))

    def ending(self):
        """Closes stdin. Gives the exit code, and all else that it wrote to stdout and stderr."""
        self.stdin.close()
        return self.wait(PATIENCE), self.stdout.read(), self.stderr.read()


@pytest.fixture
def loading(tmp_path):
    with ExitStack() as servers:
        yield lambda **settings: servers.enter_context(
            Loading(tmp_path, standin_env(tmp_path, **settings))
        )


def call(request_id, opening, tool, **arguments):
    envelope = {"_meta": meta} if (meta := json.loads(opening[0])["params"].get("_meta")) else {}
    return line_of(request_id, "tools/call", {"name": tool, "arguments": arguments, **envelope})


def by_id(replies):
    return {reply["id"]: reply for reply in replies}


@pytest.mark.parametrize("era", ERAS)
def test_the_replies_before_the_sdk_has_loaded_are_those_that_it_gives_alone(loading, era):
    settings = {"TOOLSETS": "team,workspace", "EXCLUDED_PROVIDERS": "grok", "ACP_OWN": "own"}
    held, alone, lines = loading(**settings), loading(**settings), opening_lines(era)

    early = held.ask(lines)
    alone.send(b"\n")  # Nothing is answered early after a line that is no request.
    alone.load()

    assert by_id(early) == by_id(alone.ask(lines))
    missing = early[0]["result"]["instructions"].partition("Not installed here: ")[2].split(".")[0]
    assert {"codex", "own", "claude", "grok"} & set(missing.split(", ")) == {"codex", "own"}


@pytest.mark.parametrize("era", ERAS)
def test_each_message_around_the_takeover_gets_one_reply(loading, era):
    server, lines = loading(), opening_lines(era)
    early = server.ask(lines)
    # The first request's id comes again, and the last line is still incomplete at the takeover.
    same_id, last = early[0]["id"], call("last", lines, "list_agents")
    server.send(call(same_id, lines, "list_agents"), b"not JSON\n", lines[-1], last[:20])

    server.load()
    late = by_id(server.replies(3))
    server.send(last[20:])
    late |= by_id(server.replies(1))

    assert late[None]["error"]["code"] == -32700
    assert late["resources/list"] == early[-1]
    assert late[same_id]["result"]["structuredContent"]["agents"] == []
    assert late["last"]["result"] == late[same_id]["result"]
    assert server.ending() == (0, b"", b"")


@pytest.mark.parametrize(("first", "other", "code"), [(*ERAS, -32600), (*ERAS[::-1], -32022)])
def test_the_first_request_still_fixes_the_protocol(loading, first, other, code):
    server = loading()
    server.ask(opening_lines(first))
    server.load()

    assert server.ask(opening_lines(other)[:1])[0]["error"]["code"] == code


def test_the_sdk_knows_the_client_of_an_early_handshake(loading, tmp_path):
    server = loading(APPROVER="user", MAX_ACCESS="ask")
    lines = opening_lines(HANDSHAKE, {"elicitation": {"form": {}}})
    server.ask(lines)
    task = {"provider": "claude", "cwd": str(tmp_path), "prompt": "ask('make')", "access": "ask"}
    server.send(call("start", lines, "start_agent", **task, wait_timeout_seconds=50))
    server.load()

    assert server.replies(1)[0].get("method") == "elicitation/create"
    assert server.ending()[0] == 0


def test_the_runs_of_a_journal_are_listed_by_the_sdk(loading, serve, tmp_path):
    with serve(STATE_DIR=tmp_path / "state") as earlier:
        earlier.result(run := earlier.begin())
    server, lines = loading(STATE_DIR=tmp_path / "state"), opening_lines(STATELESS)
    server.send(*lines)
    server.replies(len(lines) - 1)

    server.load()

    assert run in server.replies(1)[0]["result"]["resources"][0]["uri"]


def test_a_reply_that_the_host_is_slow_to_read_arrives_whole_and_in_its_place(loading):
    server, count = loading(), 30  # Far more than a pipe holds.
    server.ask(opening_lines(HANDSHAKE))
    server.send(*(line_of(number, "tools/list") for number in range(count)))
    assert select.select([server.stdout], [], [], PATIENCE)[0]

    server.load()
    server.send(b" " * 256 * 1024 + b"\n")  # It returns once the SDK's transport is reading.
    replies = server.replies(count)

    assert [reply["id"] for reply in replies] == list(range(count))
    assert all(reply["result"] == replies[0]["result"] for reply in replies)
    assert server.ending() == (0, b"", b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_loading_server_quietly(loading, tmp_path, number):
    server = loading(STATE_DIR=tmp_path / "state")
    server.ask(opening_lines(STATELESS)[:1])

    server.send_signal(number)

    assert server.wait(PATIENCE) == 0
    assert server.ending() == (0, b"", b"")
    assert list(tmp_path.glob("state/*/*.lock")) == []


@pytest.mark.parametrize("closed", ["stdin", "stdout"])
def test_a_host_that_leaves_a_loading_server_ends_it(loading, closed):
    server, lines = loading(), opening_lines(STATELESS)
    server.ask(lines[:1])
    getattr(server, closed).close()
    if closed == "stdout":
        server.send(lines[-1])

    server.load()

    assert (server.wait(PATIENCE), server.stderr.read()) == (0, b"")


@pytest.mark.parametrize("setting", ["MAX_DEPTH", "STATE_DIR"])
def test_a_bad_setting_comes_before_any_reply(loading, tmp_path, setting):
    (tmp_path / "file").touch()
    server = loading(**{setting: tmp_path / "file"})
    server.send(*opening_lines(STATELESS))

    code, output, log = server.ending()

    assert (code, output, log.count(b"\n")) == (2, b"", 1)
    assert log.startswith(f"Invalid AGENTNAVE_{setting}".encode())


@pytest.mark.parametrize("source", ["file", os.devnull])
def test_stdin_may_be_a_file_that_the_event_loop_cannot_watch(tmp_path, source):
    # The blank lines leave the file to the SDK's transport.
    (tmp_path / "file").write_bytes(b"\n" * 100_000 + opening_lines(HANDSHAKE)[0])
    with open(tmp_path / source, "rb") as stdin:
        ended = subprocess.run(
            [sys.executable, "-c", AS_ON_KQUEUE],
            env=standin_env(tmp_path),
            stdin=stdin,
            capture_output=True,
            timeout=PATIENCE,
        )

    assert (ended.returncode, ended.stderr) == (0, b"")
    assert ended.stdout.count(b'"serverInfo"') == (source == "file")
