"""Input that cannot be served gets the specification's error, on both transports in both eras."""

import http.client
import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import agentnave
from agentnave.domain.limits import MIB, PROMPT_BYTES, REQUEST_BYTES
from tests.support.http_server import HttpClient, HttpServer, Rejected
from tests.support.server import COMMAND, HANDSHAKE, PATIENCE, STATELESS, Server
from tests.support.standin import standin_env
from tests.support.waiting import eventually, is_alive

PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, NOT_FOUND = -32700, -32600, -32602, -32002
ERAS = (HANDSHAKE, STATELESS)


class OverStdio(Server):
    def send_bytes(self, *parts):
        """Sends one line, and returns the responses that it caused."""
        for part in (*parts, b"\n"):
            self.process.stdin.write(part)
        # The server reads in order, so any error has come before this reply.
        self.request("tools/list")
        responses, self.notifications = self.notifications, []
        return responses


class OverHttp(HttpClient):
    def send_bytes(self, *parts):
        """Sends one body, in chunks so that its size is not declared."""
        with closing(http.client.HTTPConnection(*self._address, timeout=PATIENCE)) as connection:
            connection.request("POST", "/mcp", iter(parts), self.headers)
            response = connection.getresponse()
            assert response.status == (413 if sum(map(len, parts)) > REQUEST_BYTES else 400)
            return [json.loads(response.read())]


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with HttpServer(standin_env(tmp_path_factory.mktemp("http"), TOOLSETS="team")) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module", params=ERAS)
def era(request):
    return request.param


@pytest.fixture(scope="module")
def stdio(era, tmp_path_factory):
    env = standin_env(tmp_path_factory.mktemp("stdio"), TOOLSETS="team")
    with OverStdio(env, era=era) as server:
        yield server
        assert "Traceback" not in server.stderr


@pytest.fixture(params=["stdio", "http"])
def client(request, era, stdio, web):
    return stdio if request.param == "stdio" else OverHttp(web, era)


def error_of(client, method, params):
    try:
        return client.submit(method, params).result(PATIENCE)["error"]
    except Rejected as rejection:
        return json.loads(rejection.args[1])["error"]


def request_with(params, request_id=b'"mine"'):
    return b'{"jsonrpc":"2.0","id":%b,"method":"tools/list","params":%b}' % (request_id, params)


def nested(depth):
    return b'{"a":%b%b}' % (b"[" * depth, b"]" * depth)


BAD_INPUT = {
    "not JSON": (b"hello", PARSE_ERROR, None),
    "cut short": (request_with(b"{}")[:-5], PARSE_ERROR, None),
    "not UTF-8": (request_with(b'{"a":"\xff"}'), PARSE_ERROR, "mine"),
    "half a character": (request_with(b'{"a":"\\ud800"}'), PARSE_ERROR, "mine"),
    "half a character as the id": (request_with(b"{}", b'"\\ud800"'), PARSE_ERROR, None),
    "deep": (request_with(nested(300)), PARSE_ERROR, "mine"),
    "very deep": (request_with(nested(200_000)), PARSE_ERROR, "mine"),
    "a huge number": (request_with(b'{"a":%b}' % (b"9" * 5000)), PARSE_ERROR, "mine"),
    "a number": (b"7", INVALID_REQUEST, None),
    "an empty object": (b"{}", INVALID_REQUEST, None),
    "a batch": (b"[%b]" % request_with(b"{}"), INVALID_REQUEST, None),
    "no method": (b'{"jsonrpc":"2.0","id":0}', INVALID_REQUEST, 0),
    "no version": (b'{"id":"mine","method":"tools/list"}', INVALID_REQUEST, "mine"),
    "params in a list": (request_with(b"[]"), INVALID_REQUEST, "mine"),
    "a null id": (request_with(b"{}", b"null"), INVALID_REQUEST, None),
    "a boolean id": (request_with(b"{}", b"true"), INVALID_REQUEST, None),
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_a_bad_message_gets_its_error_with_advice_and_the_server_goes_on(client, name):
    data, code, request_id = BAD_INPUT[name]

    (response,) = client.send_bytes(data)

    assert (response["id"], response["error"]["code"]) == (request_id, code)
    assert "Send " in response["error"]["message"]
    assert "agents" in client.call("list_agents")


def test_blank_lines_notifications_and_responses_get_no_answer(stdio):
    for line in (
        b" \r",
        b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":[]}',
        b'{"jsonrpc":"2.0","id":null,"method":"notifications/initialized"}',
        b'{"jsonrpc":"2.0","id":null,"error":"anything"}',
    ):
        assert stdio.send_bytes(line) == []


def filled(start, end, size):
    """The parts of a message of that size, with spaces between its two ends."""
    whole, rest = divmod(size - len(start) - len(end), MIB)
    return start, *[b" " * MIB] * whole, b" " * rest, end


def test_a_request_past_the_limit_is_refused_and_the_server_goes_on(client):
    parts = filled(request_with(b"{}")[:-1], b"}", REQUEST_BYTES + 1)

    (response,) = client.send_bytes(*parts)

    assert response["error"]["code"] == INVALID_REQUEST
    assert "128 MiB" in response["error"]["message"]
    assert response["id"] == ("mine" if isinstance(client, OverStdio) else None)
    assert "agents" in client.call("list_agents")


def test_a_line_is_served_up_to_the_limit_and_past_it_an_id_at_its_end_is_found(tmp_path):
    start, end = b'{"method":"ping","params":{"id":1}', b',"jsonrpc":"2.0","id":"last"}'
    with OverStdio(standin_env(tmp_path)) as server:
        (refused,) = server.send_bytes(*filled(start, end, REQUEST_BYTES + 3 * MIB))
        (served,) = server.send_bytes(*filled(start, end, REQUEST_BYTES)) or eventually(
            lambda: server.notifications
        )

    assert (refused["id"], refused["error"]["code"]) == ("last", INVALID_REQUEST)
    assert (served["id"], served["result"]) == ("last", {})


def test_the_largest_prompt_fits_in_a_batch_that_is_escaped_twice(serve, tmp_path):
    server = serve(TOOLSETS="team")
    prompt = "answer(str(len(turn['prompt'])))\n\n".ljust(PROMPT_BYTES, "\x01")
    tasks = json.dumps([{"provider": "claude", "cwd": str(tmp_path), "prompt": prompt}])

    (started,) = server.call("start_agents", tasks=tasks)["agents"]

    assert server.result(started["invocation_id"])["output"] == str(PROMPT_BYTES)


def test_an_unknown_tool_is_a_protocol_error_that_lists_the_tools(client):
    error = error_of(client, "tools/call", {"name": "begin_agent", "arguments": {}})

    assert error["code"] == INVALID_PARAMS
    assert "Use one of start_agent, " in error["message"]


@pytest.mark.parametrize(
    ("uri", "advice"),
    [("agentnave://invocations/nope/output", "list_agents"), ("other://x", "Use agentnave://")],
)
def test_a_missing_resource_has_the_code_of_its_era(client, era, uri, advice):
    error = error_of(client, "resources/read", {"uri": uri})

    assert error["code"] == (NOT_FOUND if era == HANDSHAKE else INVALID_PARAMS)
    assert (error["data"], advice in error["message"]) == ({"uri": uri}, True)


def test_a_bad_cursor_is_not_a_missing_resource(client, tmp_path):
    run = client.start(provider="claude", cwd=str(tmp_path), prompt="pass")
    uri = f"agentnave://invocations/{run}/output?cursor=x"

    assert error_of(client, "resources/read", {"uri": uri})["code"] == INVALID_PARAMS


def test_half_a_character_in_an_encoded_argument_is_an_ordinary_mistake(client):
    (entry,) = client.call("start_agents", tasks='[{"\\ud800": 1}]')["agents"]

    assert "a task has no argument" in entry["error"]
    assert "Then retry" in client.error("wait_agents", invocation_ids='["\\ud800"]')


def test_each_thread_of_one_connection_waits_for_its_own_runs(client, tmp_path):
    def call(thread, name, **arguments):
        params = {"name": name, "arguments": arguments, "_meta": {"threadId": thread}}
        return client.request("tools/call", params)["structuredContent"]

    task = {"provider": "claude", "cwd": str(tmp_path), "prompt": "pass"}
    runs = {thread: call(thread, "start_agent", **task)["invocation_id"] for thread in "ab"}

    for thread in "ba":
        reply = call(thread, "wait_agents")
        assert [entry["invocation_id"] for entry in reply["finished"]] == [runs[thread]]
        assert reply["running"] == []


def test_a_host_that_stops_reading_and_closes_stdin_ends_the_server_and_its_runs(era, tmp_path):
    meta = {
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    hello = {"protocolVersion": era, "capabilities": {}, "clientInfo": {"name": "", "version": ""}}
    task = {"provider": "claude", "cwd": str(tmp_path), "prompt": "stray('pids'); hang()"}

    def send(request_id, method, params):
        params = params | ({"_meta": meta} if era == STATELESS else {})
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        server.stdin.write(f"{json.dumps(request)}\n")
        server.stdin.flush()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(COMMAND, env=standin_env(tmp_path), text=True, **pipes) as server:
        try:
            if era == HANDSHAKE:
                send(0, "initialize", hello)
            send(1, "tools/call", {"name": "start_agent", "arguments": task})
            eventually((tmp_path / "pids").exists)
            # Far more than a pipe holds, then a line that the reader itself must answer.
            for request_id in range(2, 30):
                send(request_id, "tools/list", {})
            send(30, "tools/call", {"name": "wait_agents", "arguments": {}})
            server.stdin.write("not JSON\n" * 100)
            server.stdin.close()

            assert server.wait(60) == 0
        finally:
            server.kill()
    assert not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split())


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_an_unexpected_exception_says_what_to_do_and_a_removed_package_to_restart(
    transport, tmp_path
):
    package = shutil.copytree(Path(agentnave.__file__).parent, tmp_path / "copy" / "agentnave")
    with open(package / "application" / "use_cases" / "queries" / "listing.py", "a") as source:
        source.write("\nLister.list = lambda *_, **__: {}['private words']\n")
    env = standin_env(tmp_path) | {"PYTHONPATH": str(package.parent)}
    with (Server if transport == "stdio" else HttpServer)(env) as server:
        client = server if transport == "stdio" else HttpClient(server, STATELESS)

        text = client.error("list_agents")
        assert "(KeyError)" in text and "before you retry" in text and "private" not in text
        assert error_of(client, "resources/list", {}) == {"code": -32603, "message": text}
        assert "KeyError" in (server.stderr if transport == "stdio" else server.log)

        shutil.rmtree(package)
        assert "restart the server" in client.error("list_providers", provider="codex")
