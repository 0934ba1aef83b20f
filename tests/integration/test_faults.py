"""Staged failures, through the real server with real processes."""

import json
import os
import signal
import subprocess
import sys

import pytest

from agentnave.domain import limits
from tests.support.launching import parent_of
from tests.support.server import COMMAND
from tests.support.waiting import eventually, is_alive


def pids_in(path):
    eventually(path.exists)
    return [int(pid) for pid in path.read_text().split()]


def outcome(result):
    return result["status"], (result["error"] or {}).get("reason")


def test_cancel_replies_once_everything_is_gone_and_keeps_the_partial_text(server, tmp_path):
    run = server.begin(f"say('Half'); stray('{tmp_path}/pids'); hang()")
    pids = pids_in(tmp_path / "pids")
    result = server.call("cancel_agent", invocation_id=run)["result"]
    assert not any(map(is_alive, pids))
    assert (result["status"], result["output"], result["partial"]) == ("cancelled", "Half", True)
    assert result["session_id"]


def test_a_time_out_ends_a_cli_that_never_reads_its_large_prompt(serve, tmp_path):
    deaf = tmp_path / "deaf"
    deaf.write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    deaf.chmod(0o755)
    result = serve(BIN_CLAUDE=deaf).finish("x" * limits.PROMPT_BYTES, timeout_seconds=0.3)
    assert (result["status"], result["error"]["code"]) == ("timed_out", "timed_out")


def test_a_normal_finish_ends_and_names_a_child_that_holds_stdout(server, tmp_path):
    result = server.finish(f"stray('{tmp_path}/pids')")
    assert not any(map(is_alive, pids_in(tmp_path / "pids")))
    assert (result["status"], result["output"]) == ("succeeded", "done")
    assert "sleep" in result["warnings"][0]


def test_a_cli_that_answers_and_never_exits_is_stopped(server):
    script = "signal.signal(signal.SIGTERM, signal.SIG_IGN); answer(str(os.getpid())); hang()"
    result = server.finish(script)
    assert result["status"] == "succeeded"
    assert not is_alive(int(result["output"]))


@pytest.mark.parametrize("how", ["stdin", "SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_nothing_outlives_the_server_however_it_goes(serve, tmp_path, how):
    server = serve()
    run = server.begin(f"stray('{tmp_path}/pids'); hang()")
    pids = pids_in(tmp_path / "pids")
    server.submit("tools/call", {"name": "wait_agent", "arguments": {"invocation_id": run}})
    if how == "stdin":
        server.process.stdin.close()
    else:
        os.killpg(server.process.pid, getattr(signal, how))
    assert server.process.wait(60) == (-signal.SIGKILL if how == "SIGKILL" else 0)
    eventually(lambda: not any(map(is_alive, pids)))
    assert server.stderr == ""


@pytest.mark.parametrize(
    ("victim", "code"), [("cli", "provider_error"), ("keeper", "supervision_lost")]
)
def test_a_killed_cli_or_keeper_is_a_failure_that_names_the_signal(server, tmp_path, victim, code):
    child = "subprocess.Popen(['/bin/sleep', '600'], start_new_session=True).pid"
    run = server.begin(f"write('{tmp_path}/pids', f'{{os.getpid()}} ' + str({child})); hang()")
    pids = pids_in(tmp_path / "pids")
    pids.append(parent_of(pids[0]) if victim == "keeper" else pids[0])
    os.kill(pids[-1], signal.SIGKILL)
    error = server.result(run)["error"]
    assert not any(map(is_alive, pids))
    assert (error["code"], "SIGKILL" in error["message"]) == (code, True)


def test_noise_floods_and_split_characters_leave_the_answer_intact(server):
    script = [
        r"raw(b'Welcome!\n\n\xff\xfe\n{broken\n[1]\n{\"type\": 7}\n')",
        r"sys.stderr.write('noise\n' * 1_000_000); sys.stderr.flush()",
        "say('x' * 20 * 2**20); raw(text_line('y' * 1000) * 20_000)",
        "[raw(bytes([b])) for b in line(type='result', subtype='success', result='né 😀')]; hang()",
    ]
    result = server.finish("\n".join(script))
    assert (result["status"], result["output"]) == ("succeeded", "né 😀")


def test_a_line_past_the_limit_ends_that_run(server):
    error = server.finish("raw(b'x' * 65 * 2**20); hang()")["error"]
    assert (error["code"], "reason" in error) == ("output_limit_exceeded", False)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("sys.exit(0)", ("failed", "empty_answer")),
        ("answer('')", ("failed", "empty_answer")),
        ("say('Half'); sys.exit(0)", ("failed", "crashed")),
        ("answer('API Error', is_error=True, api_error_status=429)", ("failed", "rate_limited")),
        ("answer('permission denied, rate limit')", ("succeeded", None)),
        (
            "answer('no', permission_denials=[{'tool_name': 'Bash'}])",
            ("blocked", "permission_denied"),
        ),
    ],
)
def test_the_verdict_does_not_trust_exit_codes_or_the_word_success(server, script, expected):
    assert outcome(server.finish(script)) == expected


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("#!/usr/bin/env node", "node"),
        ("#!/bin/sh\nprintf 'cli.mjs:20\nSyntaxError\n  at run' >&2; exit 1", "SyntaxError"),
    ],
)
def test_a_cli_that_cannot_start_is_not_worth_a_retry_and_is_listed_with_why(
    serve, tmp_path, program, cause
):
    (broken := tmp_path / "broken").write_text(f"{program}\n")
    broken.chmod(0o755)
    server = serve(BIN_CLAUDE=broken)

    error = server.finish("hello")["error"]
    [warning] = server.call("list_providers", provider="claude")["providers"][0]["warnings"]

    assert (error["reason"], cause in error["details"], cause in warning) == ("crashed", True, True)
    assert error["hint"].startswith("claude failed as it started")


def test_a_cli_that_crashes_later_may_have_done_some_work(server):
    assert "half-done" in server.finish("say('Half'); sys.exit('oops')")["error"]["hint"]


def test_a_rejected_flag_gives_stderr_and_the_tested_version(server):
    error = server.finish("sys.exit('error: unknown option --verbose')")["error"]
    tested = server.call("list_providers", provider="claude")["providers"][0]["tested_version"]
    assert (error["reason"], error["details"]) == (
        "cli_mismatch",
        "error: unknown option --verbose",
    )
    assert tested in error["hint"]


def test_a_cancelled_wait_leaves_the_run_going_and_its_result_owed(serve, tmp_path):
    server = serve()
    run = server.begin(f"wait_for('{tmp_path}/go')")
    waiting = server.submit("tools/call", {"name": "wait_agents", "arguments": {}})
    server.notify("notifications/cancelled", {"requestId": waiting.id})
    server.snapshot(run)
    (tmp_path / "go").touch()
    assert server.call("wait_agents")["finished"][0]["result"]["output"] == "done"
    server.notify("notifications/cancelled", {"requestId": waiting.id + 2})
    assert server.result(run)["output"] == "done"


def test_the_cli_gets_its_directory_and_keys_but_no_marker_token_or_withheld_name(serve):
    own = {"PWD": "/", "CLAUDECODE": "1", "KEPT_API_KEY": "kept-secret-value", "OTHER": "x"}
    server = serve(env=own, WITHHOLD_ENV="OTHER", HTTP_TOKEN="t" * 32, ARGS_CLAUDE="--extra 'a b'")
    script = "answer(json.dumps([dict(os.environ), sys.argv]))"
    env, argv = json.loads(server.finish(script)["output"])
    assert (env["PWD"], env["KEPT_API_KEY"]) == (str(server.work.resolve()), "[redacted]")
    assert [n for n in env if n.startswith(("AGENTNAVE", "CLAUDECODE", "OTHER"))] == [
        "AGENTNAVE_INVOCATION"
    ]
    assert ("a b" in argv, any("json.dumps" in arg for arg in argv)) == (True, False)


def test_no_link_or_dots_lead_out_of_the_allowed_roots(serve, tmp_path):
    server = serve(ALLOWED_ROOTS=tmp_path / "work")
    (server.work / "out").symlink_to(tmp_path)
    (tmp_path / "notes").write_text("text")
    (tmp_path / "work-too").mkdir()
    for change in (
        {"cwd": f"{server.work}/out"},
        {"cwd": f"{server.work}/.."},
        {"cwd": f"{server.work}-too"},
        {"prompt_file": f"{server.work}/out/notes"},
    ):
        assert "AGENTNAVE_ALLOWED_ROOTS" in server.error("start_agent", **server.task(**change))
    assert server.finish()["status"] == "succeeded"


def test_an_allowed_root_may_start_at_home(serve, tmp_path):
    server = serve(ALLOWED_ROOTS="~")
    assert server.finish(cwd=str(tmp_path / "home"))["status"] == "succeeded"
    assert "AGENTNAVE_ALLOWED_ROOTS" in server.error("start_agent", **server.task())


@pytest.mark.parametrize(("depth", "is_refused"), [(1, True), (2, False)])
def test_a_nested_server_knows_its_depth_even_with_an_emptied_environment(
    server, tmp_path, depth, is_refused
):
    nested = (
        "from pathlib import Path; from tests.support.standin_server import StandinServer;"
        f"s = StandinServer(Path('{tmp_path}'), MAX_DEPTH={depth});"
        "print(s.call_raw('start_agent', s.task())); s.close()"
    )
    command = [sys.executable, "-c", nested]
    script = f"answer(subprocess.check_output({command}, env={{}}, cwd={os.getcwd()!r}, text=True))"
    result = server.finish(script)
    assert result["status"] == "succeeded"
    assert ("AGENTNAVE_MAX_DEPTH=1" in result["output"]) == is_refused
    assert ("invocation_id" in result["output"]) != is_refused


def test_an_empty_stdin_and_a_misspelt_setting_end_cleanly_with_a_warning():
    env = {"AGENTNAVE_MAX_ACESS": "full"}
    ended = subprocess.run(COMMAND, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    assert (ended.returncode, ended.stdout) == (0, b"")
    assert b"AGENTNAVE_MAX_ACESS" in ended.stderr
