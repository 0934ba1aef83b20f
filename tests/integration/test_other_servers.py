"""One server acts on another's live run, through the owner's control socket."""

import json
import os
import shlex
import signal
import socket
import stat
import subprocess
import sys
from contextlib import suppress

import pytest

import agentnave
from agentnave.adapters.control.connection import ControlConnection
from agentnave.adapters.control.peers import SocketPeers
from agentnave.container import Container, running
from agentnave.settings import read_settings
from tests.support.hosts import FORMS, Host, choice
from tests.support.journal import crash
from tests.support.server import HANDSHAKE, PATIENCE
from tests.support.standin import standin_env
from tests.support.waiting import eventually, is_alive

ASKS = "answer(ask('make test'))"
HANGS = "say('at work'); hang()"


@pytest.fixture
def start(serve, tmp_path):
    return lambda **more: serve(**{"STATE_DIR": tmp_path / "state"} | more)


def asking(server, **more):
    """The arguments that answer a new run's request."""
    run = server.begin(ASKS, **{"access": "ask", **more})
    approval = server.snapshot(run, lambda seen: "approval" in seen)["approval"]
    return {"invocation_id": run, "request_id": approval["request_id"]}


def actions(request):
    run = {"invocation_id": request["invocation_id"]}
    yield "answer_agent", request | {"allow": True}
    yield "send_agent", run | {"message": "pass"}
    yield "cancel_agent", run


def sockets_in(folder):
    return list((folder / "state/servers").glob("*.sock"))


def test_another_server_waits_reads_answers_steers_and_cancels(start, tmp_path):
    owner, other = start(), start()
    run = owner.begin(
        "wait_for('go'); say(ask('make test')); write('pid', os.getpid())", access="ask"
    )
    waiting = other.submit(
        "tools/call", {"name": "wait_agent", "arguments": {"invocation_id": run}}
    )
    (owner.work / "go").touch()
    approval = waiting.result(PATIENCE)["result"]["structuredContent"]["snapshot"]["approval"]

    (row,) = other.call("list_agents")["agents"]
    assert (approval["detail"], row["needs_answer"]) == ("make test", True)
    assert "make test" in other.call("read_agent", invocation_id=run, view="details")["text"]
    assert "cannot change" in other.error("send_agent", invocation_id=run, message="x", verify="y")
    queued = other.call("send_agent", invocation_id=run, message=HANGS, model="other")
    assert (queued["invocation_id"], queued["delivery"]) == (run, "queued")
    answer = {"invocation_id": run, "request_id": approval["request_id"], "allow": True}
    other.call("answer_agent", **answer)
    assert "is not pending" in other.error("answer_agent", **answer)

    other.snapshot(run, lambda seen: "at work" in seen.get("last_action", ""))
    result = other.call("cancel_agent", invocation_id=run)["result"]
    assert (result["status"], owner.result(run)) == ("cancelled", result)
    assert not is_alive(int((owner.work / "pid").read_text()))

    assert {stat.S_IMODE(path.stat().st_mode) for path in sockets_in(tmp_path)} == {0o600}
    owner.close()
    crash(other)
    start()
    assert len(sockets_in(tmp_path)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a way round the limit")
def test_a_state_folder_may_have_a_long_path(start, tmp_path):
    owner, other = (start(STATE_DIR=tmp_path / ("long" * 40)) for _ in range(2))
    other.call("answer_agent", **(request := asking(owner)), allow=True)
    assert other.result(request["invocation_id"])["output"] == "allow"


@pytest.mark.parametrize(
    ("setting", "task", "named"),
    [
        ({"MAX_ACCESS": "ask"}, {"access": "full"}, "MAX_ACCESS=ask"),
        ({"MAX_ACCESS": "edit"}, {"access": "inherit"}, "MAX_ACCESS rules out"),
        ({"EXCLUDED_PROVIDERS": "claude"}, {}, "EXCLUDED_PROVIDERS"),
        ({"ALLOWED_ROOTS": "/usr"}, {}, "ALLOWED_ROOTS"),
        ({"INVOCATION": "outer"}, {}, "a subagent may only"),
    ],
)
def test_the_callers_guards_apply(start, setting, task, named):
    owner, guarded = start(MAX_ACCESS="full"), start(**setting)
    run = owner.begin(HANGS, **task)
    guarded.snapshot(run, lambda seen: "at work" in seen.get("last_action", ""))
    for tool, arguments in actions({"invocation_id": run, "request_id": "any"}):
        assert named in guarded.error(tool, **arguments)
    assert (
        start(MAX_ACCESS="full").call("cancel_agent", invocation_id=run)["result"]["status"]
        == "cancelled"
    )


@pytest.mark.parametrize("strict", ["owner", "other"])
def test_only_a_person_allows_if_either_server_says_so(start, strict):
    owner, other = (start(APPROVER="user" if name == strict else "") for name in ("owner", "other"))
    request = asking(owner)
    refusal = other.error("answer_agent", **request, allow=True)
    assert "only the user can allow" in refusal
    assert ("will not ask them" in refusal) == (strict == "owner")
    other.call("answer_agent", **request, allow=False)
    assert other.result(request["invocation_id"])["output"] == "deny"


def test_a_form_answers_another_servers_run_or_says_why_it_cannot(start, tmp_path):
    owner = start(APPROVER="user")
    run = {"invocation_id": asking(owner)["invocation_id"]}

    def allow_in_form(**guards):
        settings = {"STATE_DIR": tmp_path / "state", "APPROVER": "user"} | guards
        with Host(tmp_path, FORMS, HANDSHAKE, **settings) as host:
            return host.call_with_forms("wait_agent", run, [choice("allow")])[1]

    assert "MAX_ACCESS=edit" in allow_in_form(MAX_ACCESS="edit")["hint"]
    assert allow_in_form()["result"]["output"] == "allow"


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
def test_a_wait_for_many_runs_takes_few_descriptors(start):
    owner, other = start(MAX_CONCURRENT=1), start()
    first = owner.begin(f"say('at work'); wait_for('go'); {ASKS}", access="ask")
    runs = [*(owner.begin() for _ in range(70)), first]
    call = {"name": "wait_agents", "arguments": {"invocation_ids": runs}}
    waiting = other.submit("tools/call", call | {"_meta": {"progressToken": 1}})
    eventually(lambda: other.notifications)
    assert len(os.listdir(f"/proc/{other.process.pid}/fd")) < len(runs)
    (owner.work / "go").touch()
    reply = waiting.result(PATIENCE)["result"]["structuredContent"]
    assert reply["running"][0]["snapshot"]["approval"]["detail"] == "make test"


def test_allowed_roots_that_cannot_be_checked_refuse_an_action(start, tmp_path):
    far = shlex.join(["/usr/bin/env", "-i", *map("=".join, standin_env(tmp_path).items())])
    owner = start(REMOTE_FAR=far)
    (tmp_path / "bin/python3").symlink_to(os.path.realpath(sys.executable))
    run = owner.begin(HANGS, remote="far", detach=True, timeout_seconds=PATIENCE)
    owner.snapshot(run, lambda seen: "at work" in seen.get("last_action", ""))
    cut_off = start(REMOTE_FAR="/usr/bin/false", ALLOWED_ROOTS=tmp_path)
    assert "cannot be checked" in cut_off.error("cancel_agent", invocation_id=run)
    assert owner.call("cancel_agent", invocation_id=run)["result"]["status"] == "cancelled"


def test_the_owner_itself_refuses_a_process_under_a_keeper(start, tmp_path):
    owner = start()
    request, (path,) = asking(owner), sockets_in(tmp_path)
    answer = {"request_id": request["request_id"], "allow": True}
    call = json.dumps({"call": "answer", "arguments": [request["invocation_id"], answer]})
    client = (
        f"import os, socket; os.chdir({str(path.parent)!r}); s = socket.socket(socket.AF_UNIX); "
        f"s.connect({path.name!r}); f = s.makefile('rw'); f.readline(); "
        f"print({call!r}, file=f, flush=True); reply = next(l for l in f if l.strip() != '{{}}')"
    )
    assert "takes no action from a subagent" in owner.finish(f"{client}; answer(reply)")["output"]

    printed = subprocess.check_output([sys.executable, "-c", f"{client}; print(reply)"])
    assert json.loads(printed) == {"result": True}
    assert owner.result(request["invocation_id"])["output"] == "allow"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_another_user_is_not_answered(start, tmp_path):
    start()
    (path,) = sockets_in(tmp_path)
    for opened in (path, path.parent):
        opened.chmod(0o777)

    def greeting(user):
        code = (
            f"import os, socket; os.setuid({user}); s = socket.socket(socket.AF_UNIX); "
            f"s.connect({path.name!r}); print(s.recv(99).decode(), end='')"
        )
        return subprocess.check_output([sys.executable, "-c", code], cwd=path.parent)

    assert (greeting(1000), greeting(0)) == (b"", b'{"protocol":1}\n')


def test_a_stopped_owner_gives_an_error_and_does_not_act_later(start):
    owner, other = start(), start()
    run = owner.begin("wait_for('go')")
    owner.snapshot(run, lambda seen: "session_id" in seen)
    # Stopped during a write, it would also hold the journal's lock.
    eventually(lambda: other.call("list_agents")["agents"][0].get("session_id"))
    owner.process.send_signal(signal.SIGSTOP)
    try:
        assert "may be stopped" in other.error("cancel_agent", invocation_id=run)
        assert (
            other.call("wait_agent", invocation_id=run, wait_timeout_seconds=0)["state"]
            == "running"
        )
    finally:
        owner.process.send_signal(signal.SIGCONT)
    (owner.work / "go").touch()
    assert other.result(run)["status"] == "succeeded"


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse when the queue is full")
def test_an_owner_that_has_long_been_stopped_is_not_said_to_have_ended(
    start, tmp_path, monkeypatch
):
    owner = start()
    (path,), other, run = sockets_in(tmp_path), start(), owner.begin(HANGS)
    eventually(lambda: other.call("list_agents")["agents"][0].get("session_id"))
    monkeypatch.chdir(path.parent)
    owner.process.send_signal(signal.SIGSTOP)
    try:
        with suppress(BlockingIOError):
            while True:  # A call that gave up stays in the socket's queue.
                with socket.socket(socket.AF_UNIX) as client:
                    client.setblocking(False)
                    client.connect(path.name)
        assert "may be stopped" in other.error("cancel_agent", invocation_id=run)
    finally:
        owner.process.send_signal(signal.SIGCONT)


def test_an_owner_with_no_socket_can_still_be_read_and_waited_for(start, tmp_path):
    owner = start()
    sockets_in(tmp_path)[0].unlink()
    other, run = start(), owner.begin("say('at work'); wait_for('go')")
    eventually(lambda: other.call("read_agent", invocation_id=run, view="output")["text"])
    for tool, arguments in actions({"invocation_id": run, "request_id": "any"}):
        assert "too old" in other.error(tool, **arguments)
    (owner.work / "go").touch()
    assert other.result(run)["status"] == "succeeded"


def test_nonsense_on_the_socket_harms_no_run(start, tmp_path, monkeypatch):
    owner = start()
    request, (path,) = asking(owner), sockets_in(tmp_path)
    monkeypatch.chdir(path.parent)
    lines = (
        b"\xff\n",
        b"[]\n",
        b'{"call":"start","arguments":[]}\n',
        b'{"call":"read","arguments":[]}\n',
    )
    for line in lines:
        with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as replies:
            client.connect(path.name)
            replies.readline()
            client.sendall(line)
            assert b"result" not in replies.readline()
    owner.call("answer_agent", **request, allow=True)


@pytest.mark.anyio
async def test_the_python_api_follows_another_servers_events(start, tmp_path):
    owner = start()
    run = owner.begin("tool('first'); wait_for('go'); tool('second')")
    async with agentnave.open(standin_env(tmp_path), state_dir=tmp_path / "state") as nave:
        seen = []
        async for event in nave.events(run):
            seen.append(event.line)
            if "first" in event.text:
                (owner.work / "go").touch()
    assert seen == owner.call("read_agent", invocation_id=run)["text"].splitlines()


@pytest.fixture
async def services(tmp_path):
    environ = standin_env(tmp_path, STATE_DIR=tmp_path / "state")
    async with running(Container(settings=read_settings(environ), environ=environ)) as services:
        yield services


@pytest.mark.anyio
async def test_a_wait_goes_on_if_its_approval_was_answered_meanwhile(start, services, monkeypatch):
    owner, real = start(), SocketPeers.snapshots
    run = owner.begin("ask('make'); wait_for('go')", access="ask")
    approval = owner.snapshot(run, lambda seen: "approval" in seen)["approval"]

    async def answered_first(peers, run_ids):
        monkeypatch.undo()
        owner.call("answer_agent", invocation_id=run, request_id=approval["request_id"], allow=True)
        snapshots = await real(peers, run_ids)
        (owner.work / "go").touch()
        return snapshots

    monkeypatch.setattr(SocketPeers, "snapshots", answered_first)
    (report,) = await services.waiter.wait([run], PATIENCE)
    assert report.result.status == "succeeded"


@pytest.mark.anyio
async def test_a_stopped_owner_holds_up_the_view_of_all_runs_once(start, services, monkeypatch):
    owner, real, waited = start(), ControlConnection.open, []
    run = asking(owner)["invocation_id"]

    def counted(path, patience):
        waited.append(patience)
        return real(path, patience)

    monkeypatch.setattr(ControlConnection, "open", counted)
    owner.process.send_signal(signal.SIGSTOP)
    try:
        assert [await services.lister.live_snapshots() for _ in range(2)] == [{}, {}]
    finally:
        owner.process.send_signal(signal.SIGCONT)
    assert waited[1] < 1 < waited[0]
    while run not in await services.lister.live_snapshots():
        pass
    await services.lister.live_snapshots()
    assert waited[-1] == waited[0]
