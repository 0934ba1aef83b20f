"""Each way into AgentNave behind the same few calls, which give replies in the tools' shape."""

from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

from anyio.from_thread import start_blocking_portal

import agentnave
from tests.support.http_server import HttpClient, HttpServer
from tests.support.server import HANDSHAKE, STATELESS, Server


class ThroughTools:
    def __init__(self, client):
        self._client = client

    def start(self, **task):
        return self._call("start_agent", **task)["invocation_id"]

    def wait(self, run, seconds=50):
        return self._call("wait_agent", invocation_id=run, wait_timeout_seconds=seconds)

    def finished_among(self, runs, until):
        reply = self._call("wait_agents", invocation_ids=runs, until=until)
        return {entry["invocation_id"] for entry in reply["finished"]}

    def send(self, run, message, **more):
        return self._call("send_agent", invocation_id=run, message=message, **more)

    def answer(self, run, request_id, allow):
        self._call("answer_agent", invocation_id=run, request_id=request_id, allow=allow)

    def cancel(self, run):
        return self._call("cancel_agent", invocation_id=run)["result"]

    def events(self, run):
        return self._call("read_agent", invocation_id=run)["text"].splitlines()

    def _call(self, tool, **arguments):
        reply = self._client.call_raw(tool, arguments)
        if reply.get("isError"):
            raise agentnave.RequestError(reply["content"][0]["text"])
        return reply["structuredContent"]


class ThroughPython:
    def __init__(self, portal, client):
        self._portal = portal
        self._client = client

    def start(self, **task):
        return self._call("start", **task)

    def wait(self, run, seconds=50):
        return asdict(self._call("wait", run, timeout=seconds))

    def finished_among(self, runs, until):
        reports = self._call("wait_many", runs, until=until)
        return {report.invocation_id for report in reports if report.result}

    def send(self, run, message, **more):
        return asdict(self._call("send", run, message, **more))

    def answer(self, run, request_id, allow):
        self._call("answer", run, request_id, allow=allow)

    def cancel(self, run):
        return asdict(self._call("cancel", run))

    def events(self, run):
        async def collect():
            return [event.line async for event in self._client.events(run)]

        return self._portal.call(collect)

    def _call(self, method, *args, **keywords):
        return self._portal.call(partial(getattr(self._client, method), *args, **keywords))


@contextmanager
def _stdio(env):
    with Server(env) as server:
        yield ThroughTools(server)


@contextmanager
def _http(era, env):
    with HttpServer(env) as server:
        yield ThroughTools(HttpClient(server, era))


@contextmanager
def _python(env):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(agentnave.open(env)) as client,
    ):
        yield ThroughPython(portal, client)


FRONT_ENDS = {
    "stdio": _stdio,
    "http-handshake": partial(_http, HANDSHAKE),
    "http-stateless": partial(_http, STATELESS),
    "python": _python,
}
