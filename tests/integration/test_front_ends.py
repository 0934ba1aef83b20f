"""One suite of scenarios, passed alike over stdio, HTTP in both eras, and the Python API."""

import pytest

from agentnave import RequestError
from tests.support.front_ends import FRONT_ENDS
from tests.support.standin import standin_env
from tests.support.waiting import eventually, is_alive

ASKS = """\
request = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "make"}}
raw(line(type="control_request", request_id="r1", request=request))
replies = (m for m in map(json.loads, sys.stdin.buffer) if m["type"] == "control_response")
answer(next(replies)["response"]["response"]["behavior"])"""


@pytest.fixture(scope="module", params=FRONT_ENDS)
def nave(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("front-end")
    env = standin_env(folder, EXCLUDED_PROVIDERS="grok", ALLOWED_ROOTS=folder.parent)
    with FRONT_ENDS[request.param](env) as front_end:
        yield front_end


@pytest.fixture
def task(tmp_path):
    return lambda prompt, **more: {
        "provider": "claude",
        "cwd": str(tmp_path),
        "prompt": prompt,
        **more,
    }


def start_with_stray(nave, task, folder, **more):
    """The run's id, and the ids of its CLI and of a child that tries to outlive it."""
    run = nave.start(**task("stray('pids'); hang()", **more))
    eventually((folder / "pids").exists)
    return run, [int(pid) for pid in (folder / "pids").read_text().split()]


def test_a_task_gives_its_answer_its_usage_and_its_events(nave, task):
    run = nave.start(**task("tool('make all'); answer('héllo')"))
    result = nave.wait(run)["result"]

    assert (result["status"], result["output"], result["error"]) == ("succeeded", "héllo", None)
    assert result["provider_usage"]["output_tokens"] == 20
    events = nave.events(run)
    assert any("make all" in event for event in events)
    assert events[-1].endswith("finished: succeeded")


def test_a_message_to_a_finished_run_continues_its_session(nave, task):
    first = nave.start(**task("pass"))
    session = nave.wait(first)["result"]["session_id"]

    sent = nave.send(first, "answer(RESUMED)")

    assert sent["delivery"] == "resumed"
    assert nave.wait(sent["invocation_id"])["result"]["output"] == session


def test_an_expired_wait_leaves_the_run_and_a_cancel_leaves_nothing(nave, task, tmp_path):
    run, pids = start_with_stray(nave, task, tmp_path)

    assert nave.wait(run, 0.01)["snapshot"]["phase"] == "running"
    assert all(map(is_alive, pids))
    assert nave.cancel(run)["status"] == "cancelled"
    assert not any(map(is_alive, pids))


def test_one_wait_covers_any_or_all_of_several_runs(nave, task, tmp_path):
    runs = [nave.start(**task(prompt)) for prompt in ("wait_for('go')", "pass")]

    assert nave.finished_among(runs, "any") == {runs[1]}
    (tmp_path / "go").touch()
    assert nave.finished_among(runs, "all") == set(runs)


@pytest.mark.parametrize(
    ("allow", "heard", "status"), [(True, "allow", "succeeded"), (False, "deny", "blocked")]
)
def test_an_approval_ends_the_wait_and_the_cli_gets_its_answer(nave, task, allow, heard, status):
    run = nave.start(**task(ASKS, access="ask"))
    approval = nave.wait(run)["snapshot"]["approval"]
    assert (approval["tool"], approval["detail"]) == ("Bash", "make")

    nave.answer(run, approval["request_id"], allow)

    result = nave.wait(run)["result"]
    assert (result["output"], result["status"]) == (heard, status)


@pytest.mark.parametrize(
    ("prompt", "more", "status", "code"),
    [
        ("sys.exit(3)", {}, "failed", "provider_error"),
        ("hang()", {"timeout_seconds": 0.2}, "timed_out", "timed_out"),
        ("pass", {"provider": "gemini"}, "failed", "launch_error"),
    ],
)
def test_a_run_that_goes_wrong_is_a_result(nave, task, prompt, more, status, code):
    result = nave.wait(nave.start(**task(prompt, **more)))["result"]

    assert (result["status"], result["error"]["code"]) == (status, code)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"provider": "grok"}, "excluded by this host"),
        ({"access": "full"}, "AGENTNAVE_MAX_ACCESS"),
        ({"provider_options": {"permission_mode": "bypassPermissions"}}, "AGENTNAVE_MAX_ACCESS"),
        ({"provider_options": {"model": ["a"]}}, "Invalid invocation request"),
        ({"access": "root"}, "read_only"),
        ({"cwd": "/"}, "AGENTNAVE_ALLOWED_ROOTS"),
        ({"cwd": "."}, "absolute"),
    ],
)
def test_the_guards_refuse_a_start(nave, task, mistake, words):
    with pytest.raises(RequestError, match=words):
        nave.start(**task("pass", **mistake))


def test_an_unknown_id_is_refused(nave):
    with pytest.raises(RequestError, match="Unknown invocation_id"):
        nave.wait("no-such-run")


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_closing_ends_every_process(front_end, task, tmp_path):
    with FRONT_ENDS[front_end](standin_env(tmp_path)) as nave:
        _, pids = start_with_stray(nave, task, tmp_path)

    assert not any(map(is_alive, pids))
