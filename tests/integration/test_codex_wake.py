"""Waking Codex, through the real server and keeper. A script stands for `codex queue`."""

import uuid

import pytest

from tests.support.hosts import FORMS, Host, choice
from tests.support.manual import example
from tests.support.plugin import write_program
from tests.support.server import PATIENCE
from tests.support.waiting import eventually, is_alive

HAS_QUEUE = '[ "$2" = --help ] && { echo "Usage: codex queue --thread"; exit; }\n'
RECORDS = HAS_QUEUE + 'echo "$*" >> "$HOME/queued"'


class Codex(Host):
    def __init__(self, folder, script=RECORDS, client="codex-mcp-client", **settings):
        write_program(folder / "codex", script)
        super().__init__(folder, FORMS, client=client, BIN_CODEX=folder / "codex", **settings)
        self.home, self.trigger = folder / "home", "user"
        self.open_thread(str(uuid.uuid4()))

    def open_thread(self, thread):
        self.thread, day = thread, self.home / ".codex/sessions/2026/01/01"
        day.mkdir(parents=True, exist_ok=True)
        (day / f"rollout-2026-01-01T00-00-00-{thread}.jsonl").touch()

    def submit(self, method, params=None):
        if method == "tools/call":
            turn = {"turn_trigger": self.trigger}
            params = params | {"_meta": {"threadId": self.thread, "x-codex-turn-metadata": turn}}
        return super().submit(method, params)

    def begin_idle(self, gate, *script):
        reply = self.call("start_agent", **self.task(self.gated(gate, *script), background=True))
        assert reply["wake"] == "message", reply
        return reply["invocation_id"]

    def lines_until(self, run):
        """Every queued line, once there is one for that run."""
        file = self.home / "queued"
        eventually(lambda: file.exists() and run in file.read_text())
        return file.read_text().splitlines()


def test_only_a_result_that_was_not_read_is_queued_and_for_its_own_thread(tmp_path):
    with Codex(tmp_path) as codex:
        codex.call("cancel_agent", invocation_id=codex.begin_idle("never"))
        read = codex.begin_idle("read")
        wait = codex.submit("tools/call", {"name": "wait_agents", "arguments": {}})
        codex.call("list_agents")
        codex.open("read")
        assert read in str(wait.result(PATIENCE))
        codex.trigger = "queue"
        unread, thread = codex.begin_idle("unread"), codex.thread
        codex.open_thread(str(uuid.uuid4()))
        codex.open("unread")
        codex.result(unread)

        (line,) = codex.lines_until(unread)
        message = example("background", "Codex").strip().replace("…", unread)
        assert line == f"queue --thread={thread} --message={message}"
        codex.thread = thread
        reply = codex.call("wait_agents", background=True)

    assert reply["wake"] == "none" and "hint" not in reply
    assert [run["invocation_id"] for run in reply["finished"]] == [unread]


def test_a_wait_that_is_over_while_its_run_goes_on_says_how_to_be_woken_again(tmp_path):
    with Codex(tmp_path) as codex:
        run = codex.begin("ask('make')", access="ask")
        codex.snapshot(run, lambda snapshot: "approval" in snapshot)

        reply = codex.call("wait_agents", background=True)

    assert reply["wake"] == "none" and "call wait_agents with background" in reply["hint"]


def test_a_form_that_a_call_shows_wakes_nobody_and_the_result_still_does(tmp_path):
    with Codex(tmp_path, APPROVER="user") as codex:
        run = codex.begin_idle("ask", "ask('make')", codex.gated("end"))
        params = {"name": "wait_agent", "arguments": {"invocation_id": run}}
        wait = codex.submit("tools/call", params)
        codex.call("list_agents")
        codex.open("ask")
        assert wait.result(PATIENCE)["result"]["resultType"] == "input_required"
        marker = codex.begin_idle("marker")
        codex.open("marker")
        assert len(codex.lines_until(marker)) == 1

        arguments = {"invocation_ids": [run], "background": True}
        _, reply = codex.call_with_forms("wait_agents", arguments, [choice("allow")])
        codex.open("end")

        assert reply["wake"] == "message" and len(codex.lines_until(run)) == 2


@pytest.mark.parametrize(
    "obstacle", ["exec", "another host", "another home", "odd thread", "no command", "no codex"]
)
def test_no_message_is_promised_that_might_not_arrive(tmp_path, obstacle):
    differences = {
        "another host": {"client": "other"},
        "another home": {"env": {"CODEX_HOME": str(tmp_path)}},
        "no command": {"script": "echo 'Usage: codex [PROMPT]'"},
    }
    with Codex(tmp_path, **differences.get(obstacle, {})) as codex:
        if obstacle == "exec":
            codex.trigger = "exec"
        elif obstacle == "odd thread":
            codex.open_thread("a name")
        elif obstacle == "no codex":
            (tmp_path / "codex").unlink()

        assert codex.call("start_agent", **codex.task("hang()", background=True))["wake"] == "none"


def test_a_failed_command_is_logged_and_the_result_is_kept(tmp_path):
    with Codex(tmp_path, f"{HAS_QUEUE}echo no such thread >&2; exit 1") as codex:
        run = codex.begin_idle("gate")
        codex.open("gate")

        eventually(lambda: "no such thread" in codex.stderr)
        assert codex.call("wait_agents")["finished"][0]["invocation_id"] == run


def test_a_command_that_fails_once_still_wakes_the_manager(tmp_path):
    fails_once = '[ -e "$HOME/failed" ] || { : > "$HOME/failed"; exit 1; }\n'
    with Codex(tmp_path, HAS_QUEUE + fails_once + RECORDS) as codex:
        run = codex.begin_idle("gate")
        codex.open("gate")

        assert len(codex.lines_until(run)) == 1


def test_a_command_that_hangs_ends_with_the_server(tmp_path):
    with Codex(tmp_path, f'{HAS_QUEUE}/bin/sleep 600 & echo $! > "$HOME/pid"; wait') as codex:
        codex.begin_idle("gate")
        codex.open("gate")
        file = codex.home / "pid"
        pid = int(eventually(lambda: file.exists() and file.read_text()))
        assert is_alive(pid)

    assert not is_alive(pid)
