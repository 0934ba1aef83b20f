"""`background` for a client that declares the tasks extension, and for one that cannot be woken."""

import json

import jsonschema
import pytest

from tests.support.hosts import TASKS, Host
from tests.support.server import HANDSHAKE, STATELESS
from tests.support.waiting import eventually, is_alive


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Host(tmp_path_factory.mktemp("tasks"), TASKS, TOOLSETS="team") as started:
        yield started


def state_of(host, run):
    return host.call("wait_agent", invocation_id=run, wait_timeout_seconds=0)["state"]


def test_a_run_is_a_task_with_a_live_status_and_the_waits_reply_as_its_result(host):
    prompt = "tool('pytest \\x1b[2J')\n" + host.gated("live", "answer('all green')")
    task_id = host.in_background("start_agent", **host.task(prompt, label="tests"))

    working = host.poll(task_id, lambda task: "pytest" in task["statusMessage"])
    assert working["statusMessage"] == f"[claude {task_id[:8]} tests] tool: Bash pytest «ESC»[2J"
    host.open("live")
    reply = host.outcome(task_id)

    assert "io.modelcontextprotocol/tasks" in host.greeting["capabilities"]["extensions"]
    assert task_id.startswith(reply["invocation_id"])
    assert reply["result"]["output"] == "all green"
    assert host.call("wait_agents")["finished"] == [], "it was not counted as sent"
    assert reply == host.outcome(task_id) == host.call("wait_agent", invocation_id=task_id)


def test_a_result_that_no_poll_fetched_is_still_unsent(host):
    task_id = host.in_background("start_agent", **host.task("sys.exit(3)"))

    (entry,) = host.call("wait_agents")["finished"]

    assert entry["result"]["status"] == "failed"
    assert host.outcome(task_id) == entry


def test_a_refused_call_makes_no_task(host):
    assert "absolute" in host.error("start_agent", **host.task(cwd="here", background=True))
    assert "Unknown" in host.error("wait_agents", invocation_ids=["nobody"], background=True)


def test_an_approval_finishes_the_task_and_each_next_call_gets_a_new_one(host):
    first = host.in_background("start_agent", **host.task("answer(ask('make'))", access="ask"))
    asking = host.outcome(first)
    request = {"request_id": asking["snapshot"]["approval"]["request_id"], "allow": True}

    second = host.in_background("answer_agent", invocation_id=first, **request)
    assert host.outcome(second)["result"]["output"] == "allow"
    third = host.in_background("send_agent", invocation_id=second, message="answer('again')")
    resumed = host.outcome(third)

    assert second != first and second.startswith(asking["invocation_id"])
    assert (resumed["delivery"], resumed["result"]["output"]) == ("resumed", "again")
    assert third.startswith(resumed["invocation_id"])


def test_cancelling_a_task_ends_only_the_runs_that_its_call_started(host):
    pid_file = host.work / "cancelled.pid"
    own = host.in_background(
        "start_agent", **host.task(f"write({str(pid_file)!r}, os.getpid()); hang()")
    )
    watcher = host.in_background("wait_agents", invocation_ids=[own])
    eventually(pid_file.exists)

    host.request("tasks/cancel", {"taskId": watcher})
    assert (host.poll(watcher)["status"], state_of(host, own)) == ("cancelled", "running")
    host.request("tasks/cancel", {"taskId": own})

    assert not is_alive(int(pid_file.read_text()))
    assert (host.poll(own)["status"], host.result(own)["status"]) == ("cancelled", "cancelled")


def test_a_timed_wait_completes_with_the_snapshot_and_a_late_cancel_does_nothing(host):
    task_id = host.in_background("start_agent", **host.task("hang()", wait_timeout_seconds=0.1))

    assert host.outcome(task_id)["state"] == "running"
    host.request("tasks/cancel", {"taskId": task_id})

    assert (host.poll(task_id)["status"], state_of(host, task_id)) == ("completed", "running")
    host.call("cancel_agent", invocation_id=task_id)


def test_a_batch_waits_for_all_and_any_waits_for_one(host):
    tasks = [host.task(host.gated(name, f"answer({name!r})")) for name in ("one", "two")]
    batch = host.in_background("start_agents", tasks=tasks)
    either = host.in_background("wait_agents", until="any")

    host.open("two")
    assert [run["result"]["output"] for run in host.outcome(either)["finished"]] == ["two"]
    assert host.poll(batch, bool)["statusMessage"].startswith("1 of 2 finished")
    host.open("one")
    reply = host.outcome(batch)

    assert [run["result"]["output"] for run in reply["finished"]] == ["one", "two"]
    assert reply["agents"] == [{"invocation_id": run["invocation_id"]} for run in reply["finished"]]
    tools = {tool["name"]: tool for tool in host.request("tools/list")["tools"]}
    jsonschema.validate(reply, tools["start_agents"]["outputSchema"])


def test_a_task_that_ends_before_its_runs_says_that_it_will_wake_the_manager_no_more(host):
    tasks = [host.task("ask('make')", access="ask"), host.task(host.gated("slow"))]

    early = host.outcome(host.in_background("start_agents", tasks=tasks))
    asking = early["running"][0]
    request = {"request_id": asking["snapshot"]["approval"]["request_id"], "allow": True}
    host.call("answer_agent", invocation_id=asking["invocation_id"], **request)
    host.open("slow")
    ids = [run["invocation_id"] for run in early["running"]]
    last = host.outcome(host.in_background("wait_agents", invocation_ids=ids))

    assert "call wait_agents with background" in early["hint"]
    assert len(last["finished"]) == 2 and "hint" not in last


def test_a_batch_with_a_refused_task_says_so_at_once(host):
    tasks = [host.task("hang()"), host.task(cwd="here")]

    reply = host.outcome(host.in_background("start_agents", tasks=tasks))

    assert "absolute" in reply["agents"][1]["error"] and "wait_agents" in reply["hint"]
    (running,) = reply["running"]
    host.call("cancel_agent", invocation_id=running["invocation_id"])


def test_a_batchs_result_fits_and_what_is_left_out_stays_unsent(tmp_path):
    with Host(tmp_path, TASKS, TOOLSETS="team", MAX_OUTPUT_CHARS=2000) as host:
        tasks = [host.task("answer('x' * 5000)")] * 6
        reply = host.outcome(host.in_background("start_agents", tasks=tasks))
        rest = host.call("wait_agents")

    assert len(json.dumps(reply, ensure_ascii=False, separators=(",", ":"))) <= 2000
    assert 0 < reply["remaining"] == len(rest["finished"]) + rest.get("remaining", 0)


METHODS = ("tasks/get", "tasks/update", "tasks/cancel")
OF_AN_EARLIER_SERVER = {"taskId": "2-runs.task-0123456789abcdef"}


def codes_of(host, params):
    return {host.submit(method, params).result()["error"]["code"] for method in METHODS}


def test_a_task_of_an_earlier_server_has_a_final_status_and_any_other_id_is_refused(host):
    task = host.request("tasks/get", OF_AN_EARLIER_SERVER)

    assert task["status"] == "failed" and "list_agents" in task["error"]["message"]
    for method in METHODS[1:]:
        assert host.request(method, OF_AN_EARLIER_SERVER)["resultType"] == "complete"
    assert codes_of(host, {"taskId": "made up"}) == {-32602}


@pytest.mark.parametrize(("era", "declared"), [(STATELESS, {}), (HANDSHAKE, TASKS)])
def test_any_other_client_is_told_at_once_that_it_must_wait(tmp_path, era, declared):
    with Host(tmp_path, declared, era) as host:
        task = host.task(host.gated("gate"), background=True, wait_timeout_seconds=3600)
        started = host.call("start_agent", **task)
        waiting = host.call("wait_agents", background=True)
        host.open("gate")

        assert codes_of(host, OF_AN_EARLIER_SERVER) == {-32021 if era == STATELESS else -32601}
        assert host.call("wait_agents")["finished"][0]["invocation_id"] == started["invocation_id"]
    assert started.keys() == {"invocation_id", "state", "wake", "hint"}
    for reply in (started, waiting):
        assert reply["wake"] == "none" and "wait_agents, without background" in reply["hint"]
