"""Commands, the diff and `verify`, through the real server, keeper, Git and SQLite."""

import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import agentnave
from agentnave.adapters.stores.temporary_evidence import TemporaryEvidence
from agentnave.application.ports.store import StoreError
from tests.support.sandboxed import link_programs, need_sandbox
from tests.support.standin import standin_env
from tests.support.waiting import eventually, is_alive

KEY = "k3y-9f8e7d6c5b4a"
BREAK_IT = "write('a.txt', 'broken\\n'); ran('make test', 'FAILED', 2); answer('All tests pass.')"
CHECK = "cat a.txt; grep -q works a.txt"
NO_SANDBOX = {"MAX_ACCESS": "full", "SANDBOX": "off"}


@pytest.fixture
def project(tmp_path):
    standin_env(tmp_path)
    link_programs(tmp_path / "bin")
    (work := tmp_path / "work").mkdir()
    (work / "a.txt").write_text("works\n")
    git(work, "init", "-q")
    return work


def git(folder, *arguments, **more):
    env = {"PATH": os.defpath, "HOME": str(folder.parent / "home")}
    subprocess.run(["git", *arguments], cwd=folder, env=env, check=True, **more)


def whole(server, run, view):
    text, cursor = "", {}
    while True:
        page = server.call("read_agent", invocation_id=run, view=view, **cursor)
        text, cursor = text + page["text"], {"cursor": page["next_cursor"]}
        if page["next_cursor"] is None:
            return text


@pytest.mark.parametrize("where", ["memory", "journal", "remote", "no sandbox"])
def test_a_false_claim_of_success_comes_back_with_its_evidence(serve, project, tmp_path, where):
    far = shlex.join(["/usr/bin/env", "-i", *map("=".join, standin_env(tmp_path).items())])
    (tmp_path / "bin/python3").symlink_to(os.path.realpath(sys.executable))
    settings, task = {
        "memory": ({}, {}),
        "journal": ({"STATE_DIR": tmp_path / "state"}, {}),
        "remote": ({"REMOTE_FAR": far}, {"remote": "far"}),
        "no sandbox": (NO_SANDBOX, {"access": "full"}),
    }[where]
    server = serve(**settings)
    if where != "no sandbox":
        need_sandbox(server)

    run = server.begin(BREAK_IT, verify=CHECK, **{"access": "edit", **task})
    result = server.result(run)

    assert (result["error"]["reason"], result["output"]) == (
        "verification_failed",
        "All tests pass.",
    )
    assert result["verification"] == {"command": CHECK, "exit_code": 1, "output": "broken"}
    last = {"command": "make test", "exit_code": 2}
    assert result["commands"] == {"total": 1, "failed": 1, "last": last}
    assert result["diff_stat"] == {"files": 1, "insertions": 1, "deletions": 1}
    if where == "journal":
        server.close()
        server = serve(**settings)
    assert json.loads(whole(server, run, "commands")).items() >= last.items()
    git(project, "apply", "-R", input=whole(server, run, "diff").encode())
    assert (project / "a.txt").read_text() == "works\n"

    again = server.call("send_agent", invocation_id=run, message="pass", wait_timeout_seconds=50)
    assert (again["result"]["status"], again["result"]["verification"]["exit_code"]) == (
        "succeeded",
        0,
    )


def test_a_run_with_no_commands_and_no_changes_has_no_new_key(serve, project):
    result = serve().finish()

    assert not {"commands", "diff_stat", "verification"} & result.keys()


@pytest.mark.parametrize(
    ("access", "names"), [("read_only", []), ("edit", ["in"]), ("full", ["in", "out"])]
)
def test_the_check_is_confined_as_the_level_is(serve, project, access, names):
    server = serve(MAX_ACCESS="full")
    need_sandbox(server)

    result = server.finish(verify="touch in; touch ../out", access=access)

    made = [path.name for path in (project / "in", project.parent / "out") if path.exists()]
    assert made == names
    assert ("In verify, the sandbox stopped a write" in str(result)) == (access != "full")
    assert ('send_agent and access "edit"' in str(result)) == (access == "read_only")


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
def test_a_cancel_ends_the_check_and_what_it_started(serve, project):
    server = serve(**NO_SANDBOX)
    check = "echo began; setsid sleep 600 & echo $! > ../pid.part; mv ../pid.part ../pid; wait"
    run = server.begin(verify=check, access="full")
    eventually((project.parent / "pid").exists)

    result = server.call("cancel_agent", invocation_id=run)["result"]

    assert (result["status"], result["verification"]["exit_code"]) == ("cancelled", None)
    assert not is_alive(int((project.parent / "pid").read_text()))


def test_a_masked_diff_says_so_and_the_journal_holds_no_secret(serve, project, tmp_path):
    server = serve(env={"A_TOKEN": KEY}, STATE_DIR=tmp_path / "state")

    run = server.begin("key = os.environ['A_TOKEN']; write('b', key); ran(key, key)")
    result = server.result(run)

    assert "+[redacted]" in whole(server, run, "diff") and "diff" in result["warnings"][0]
    server.close()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").glob("journal*"))
    assert b"[redacted]" in stored and KEY.encode() not in stored


def test_long_evidence_is_paged_exactly(serve, project):
    server = serve()
    script = (
        "write('big', ''.join(f'é{n}\\n' for n in range(99000)))\nfor n in range(3000): ran(str(n))"
    )

    run = server.begin(script)

    assert server.result(run)["commands"]["total"] == 3000
    listed = [json.loads(line)["command"] for line in whole(server, run, "commands").splitlines()]
    assert listed == list(map(str, range(3000)))
    git(project, "apply", "-R", input=whole(server, run, "diff").encode())
    assert not (project / "big").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
def test_evidence_without_a_journal_has_no_name_on_disk(serve, project, tmp_path):
    (temp := tmp_path / "temp").mkdir()
    server = serve(env={"TMPDIR": str(temp)})
    server.finish("for n in range(3000): ran(str(n), 'x' * 2000)")

    files = map(os.readlink, Path(f"/proc/{server.process.pid}/fd").iterdir())
    (evidence,) = [file for file in files if file.startswith(f"{temp}/etilqs")]
    server.process.send_signal(signal.SIGKILL)

    assert evidence.endswith(" (deleted)")
    eventually(lambda: os.listdir(temp) == [])


def test_the_journal_keeps_its_format_and_drops_evidence_with_its_run(serve, project, tmp_path):
    server = serve(STATE_DIR=tmp_path / "state", KEEP_RUNS=1)
    server.finish("ran('first')")

    last = server.begin("ran('second')")
    server.result(last)

    (path,) = (tmp_path / "state").glob("*.sqlite3")
    with closing(sqlite3.connect(path)) as journal:
        assert journal.execute("SELECT DISTINCT run_id FROM evidence").fetchall() == [(last,)]
        assert journal.execute("PRAGMA user_version").fetchall() == [(1,)]


@pytest.mark.anyio
async def test_the_oldest_runs_evidence_goes_when_room_is_short():
    with closing(TemporaryEvidence(max_bytes=250)) as store:
        for run in "abc":
            await store.add_diff(run, 0, run * 100)
        with pytest.raises(StoreError, match="larger"):
            await store.add_diff("c", 100, "c" * 200)
        assert [await store.diff_from(run, 98) for run in "abc"] == ["", "bb", "cc"]

        store.forget("b")

        assert await store.diff_from("b", 0) == ""


@pytest.mark.anyio
async def test_the_python_api_has_it_all(project, tmp_path):
    async with agentnave.open(standin_env(tmp_path, **NO_SANDBOX)) as nave:
        task = {"cwd": project, "access": "full", "budget": {"tool_calls": 5}}
        run = await nave.start("claude", BREAK_IT, verify=CHECK, **task)
        result = (await nave.wait(run)).result
        diff = "".join([page async for page in nave.read(run, "diff")])
        script = "answer(turn['prompt'].splitlines()[-1])"
        taken_over = await nave.wait(await nave.start("claude", script, handoff_from=run, **task))

    assert (result.verification.exit_code, result.diff_stat.files) == (1, 1)
    assert diff.endswith("-works\n+broken\n")
    assert json.loads(taken_over.result.output)["changed_files"] == ["a.txt"]


def test_progress_and_list_rows_name_the_run_and_its_last_action(serve, project):
    server = serve()
    run = server.begin("tool('make'); hang()", label="build", access="ask")
    server.snapshot(run, lambda snapshot: "last_action" in snapshot)
    arguments = {"invocation_id": run, "wait_timeout_seconds": 0.3}

    server.request(
        "tools/call", {"name": "wait_agent", "arguments": arguments, "_meta": {"progressToken": 1}}
    )

    (row,) = server.call("list_agents")["agents"]
    assert (row["access"], row["last_action"]) == ("ask", "tool: Bash make")
    assert (
        server.notifications[0]["params"]["message"] == f"[claude {run[:8]} build] tool: Bash make"
    )


def test_a_handoff_has_the_sessions_files_and_a_killed_servers_commands(serve, project, tmp_path):
    server = serve(STATE_DIR=tmp_path / "state")
    server.result(first := server.begin("write('b', 'new'); ran('one')", access="edit"))
    sent = server.call("send_agent", invocation_id=first, message="ran('two'); hang()")
    run = sent["invocation_id"]
    eventually(lambda: server.call("read_agent", invocation_id=run, view="commands")["text"])
    server.process.send_signal(signal.SIGKILL)
    server.process.wait()

    server = serve(STATE_DIR=tmp_path / "state")
    result = server.finish("answer(turn['prompt'].splitlines()[-1])", handoff_from=run)

    record = json.loads(result["output"])
    assert [one["command"] for one in record["last_commands"]] == ["one", "two"]
    assert (record["commands_run"], record["changed_files"]) == (2, ["b"])


def test_a_check_that_dies_by_a_signal_has_a_shells_code_and_is_handed_back(serve, project):
    server = serve(**NO_SANDBOX)
    run = server.begin(verify="kill -KILL $$", access="full")
    assert server.result(run)["verification"]["exit_code"] == 137

    script = "answer(turn['prompt'].splitlines()[-1])"
    again = server.call("send_agent", invocation_id=run, message=script, wait_timeout_seconds=50)

    assert json.loads(again["result"]["output"])["exit_code"] == 137
