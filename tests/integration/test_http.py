"""What only the HTTP transport has: its gate, several clients, and clients that vanish."""

import http.client
import signal
import subprocess
from contextlib import closing

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from agentnave.domain.limits import PROMPT_BYTES, REQUEST_BYTES
from tests.support.http_server import TOKEN, HttpClient, HttpServer
from tests.support.server import COMMAND, HANDSHAKE, STATELESS
from tests.support.standin import standin_env
from tests.support.waiting import eventually, is_alive

in_both_eras = pytest.mark.parametrize("era", [HANDSHAKE, STATELESS])


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with HttpServer(standin_env(tmp_path_factory.mktemp("http"))) as server:
        yield server
        assert "Traceback" not in server.log
        assert TOKEN not in server.log


def start(client, folder, prompt):
    return client.start(provider="claude", cwd=str(folder), prompt=prompt)


def begin_waiting(client, run):
    """Returns once the server has sent progress, and so is inside the call."""
    arguments = {"invocation_id": run, "wait_timeout_seconds": 50}
    call = {"name": "wait_agent", "arguments": arguments, "_meta": {"progressToken": 1}}
    waiting = client.submit("tools/call", call)
    eventually(lambda: client.notifications)
    return waiting


def status_of(server, method, path="/mcp", **headers):
    with closing(http.client.HTTPConnection(server.address, server.port)) as connection:
        connection.request(method, path, headers=headers)
        return connection.getresponse().status


def test_a_bare_port_is_bound_to_loopback(web):
    assert web.address == "127.0.0.1"


@in_both_eras
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer "}, 401),
        ({"Authorization": f"Bearer {TOKEN[:-1]}"}, 401),
        ({"Authorization": f"Bearer {TOKEN}x"}, 401),
        ({"Authorization": "Bearer é"}, 401),
        ({"Authorization": f"Basic {TOKEN}"}, 401),
        ({"Authorization": f"bearer {TOKEN}"}, 200),
        ({"Origin": "http://foreign.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": ""}, 403),
        ({"Host": "foreign.invalid"}, 421),
        ({"Host": "localhost.foreign.invalid"}, 421),
        ({"Host": "localhost:1@foreign.invalid"}, 421),
        ({"Host": "foreign.invalid", "Origin": "http://foreign.invalid"}, 421),
        ({"Host": TOKEN}, 421),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
    ],
)
def test_token_origin_and_host_decide_who_is_served(web, era, headers, status):
    assert HttpClient(web, era, headers, greet=False).status_of_greeting() == status


@pytest.mark.parametrize("method", ["GET", "DELETE", "OPTIONS"])
def test_a_session_id_is_no_substitute_for_the_token(web, method):
    session = HttpClient(web).headers["Mcp-Session-Id"]

    assert status_of(web, method, f"/mcp?token={TOKEN}", **{"Mcp-Session-Id": session}) == 401


def test_only_one_path_is_served(web):
    assert status_of(web, "GET", "/", Authorization=f"Bearer {TOKEN}") == 404


def test_an_oversized_request_is_refused_before_it_is_read(web):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Length": str(REQUEST_BYTES + 1)}

    assert status_of(web, "POST", **headers) == 413


@in_both_eras
def test_the_largest_prompt_fits_even_when_all_of_it_is_escaped(web, era, tmp_path):
    client = HttpClient(web, era)
    prompt = "answer(str(len(turn['prompt'])))\n\n".ljust(PROMPT_BYTES, "\x01")

    assert client.result(start(client, tmp_path, prompt))["output"] == str(PROMPT_BYTES)


@pytest.mark.parametrize(
    ("era", "names"), [(HANDSHAKE, [None, None]), (STATELESS, ["first", "second"])]
)
def test_a_wait_without_ids_covers_only_the_callers_runs(web, era, names, tmp_path):
    clients = [HttpClient(web, era, {"AgentNave-Client": name}) for name in names]
    runs = [start(client, tmp_path, "pass") for client in clients]

    for client, run in zip(clients, runs, strict=True):
        reply = client.call("wait_agents")
        assert [entry["invocation_id"] for entry in reply["finished"]] == [run]
        assert reply["running"] == []


def test_a_named_client_keeps_its_runs_across_sessions(web, tmp_path):
    name = {"AgentNave-Client": "returning"}
    run = start(HttpClient(web, headers=name), tmp_path, "pass")

    [entry] = HttpClient(web, headers=name).call("wait_agents")["finished"]

    assert entry["invocation_id"] == run


def test_a_client_with_no_session_and_no_name_is_told_to_give_ids(web):
    assert "Retry with invocation_ids" in HttpClient(web, STATELESS).error("wait_agents")


@in_both_eras
def test_a_client_that_vanishes_ends_no_run(web, era, tmp_path):
    client = HttpClient(web, era)
    run = start(client, tmp_path, "tool('x'); wait_for('go'); answer('survived')")
    waiting = begin_waiting(client, run)

    client.close()
    assert waiting.exception(30)
    if era == HANDSHAKE:
        assert status_of(web, "DELETE", **client.headers) == 200

    other = HttpClient(web, era)
    assert other.snapshot(run)["phase"] == "running"
    (tmp_path / "go").touch()
    assert other.result(run)["output"] == "survived"


def test_the_token_reaches_no_provider_and_no_reply(web, tmp_path):
    client = HttpClient(web)
    run = start(client, tmp_path, f"write('env', os.environ); say('{TOKEN}'); answer('{TOKEN}')")

    assert client.result(run)["output"] == "[redacted]"
    assert TOKEN not in (tmp_path / "env").read_text()
    for view in ("events", "prompt"):
        assert TOKEN not in client.call("read_agent", invocation_id=run, view=view)["text"]
    assert TOKEN not in client.error("wait_agent", invocation_id=TOKEN)


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_sdks_own_client_completes_a_task(web, mode, tmp_path):
    task = {"provider": "claude", "cwd": str(tmp_path), "prompt": "pass"}
    async with (
        httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60, trust_env=False
        ) as transport,
        Client(streamable_http_client(web.url, http_client=transport), mode=mode) as client,
    ):
        reply = await client.call_tool("start_agent", task | {"wait_timeout_seconds": 50})

    assert reply.structured_content["result"]["output"] == "done"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_every_run_without_waiting_for_open_calls(number, tmp_path):
    with HttpServer(standin_env(tmp_path)) as server:
        run = start(HttpClient(server), tmp_path, "stray('pids'); tool('x'); hang()")
        calls = [begin_waiting(HttpClient(server, era), run) for era in (HANDSHAKE, STATELESS)]

        server.process.send_signal(number)

        assert server.process.wait(30) == 0
        assert not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split())
        assert all(call.exception(30) for call in calls)
        assert server.log == f"agentnave: serving {server.url}\n"


def test_under_nohup_a_hang_up_is_ignored(tmp_path):
    ignoring = ("/bin/sh", "-c", 'trap "" HUP; exec "$@"', "sh", *COMMAND)
    with HttpServer(standin_env(tmp_path), command=ignoring) as server:
        server.process.send_signal(signal.SIGHUP)

        client = HttpClient(server)
        assert client.result(start(client, tmp_path, "pass"))["status"] == "succeeded"


@pytest.mark.parametrize(("token", "words"), [(TOKEN, "already in use"), ("", "HTTP_TOKEN")])
def test_a_taken_port_or_a_missing_token_stops_start_up_in_one_line(web, token, words, tmp_path):
    env = standin_env(tmp_path, HTTP=web.port, HTTP_TOKEN=token)

    ended = subprocess.run(COMMAND, env=env, capture_output=True, text=True, timeout=60)

    assert (ended.returncode, ended.stdout) == (2, "")
    [line] = ended.stderr.splitlines()
    assert words in line
