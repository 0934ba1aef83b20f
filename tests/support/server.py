"""A plain JSON-RPC client for the real server over stdio, so that tests see the wire itself."""

import itertools
import json
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from types import MappingProxyType

COMMAND = (sys.executable, "-m", "agentnave.mcp_server")
HANDSHAKE = "2025-11-25"
STATELESS = "2026-07-28"
PATIENCE = 150


class ServerGone(Exception):
    pass


class Server:
    """`env` is the server's whole environment. Safe to call from several threads."""

    capabilities = MappingProxyType({})

    def __init__(
        self,
        env,
        *flags,
        era=HANDSHAKE,
        client="tests",
        command=COMMAND,
        until_loaded=True,
        **popen,
    ):
        self._era = era
        self._client_info = {"name": client, "version": "1"}
        self._ids = itertools.count(1)
        self._pending = {}
        self._gone = False
        self._lock = threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self.notifications = []
        self.process = subprocess.Popen(
            [*command, *flags],
            env={name: str(value) for name, value in env.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,
            **popen,
        )
        threading.Thread(target=self._read, daemon=True).start()
        self.greeting = self._greet()
        if until_loaded:
            self.await_loading()

    def await_loading(self):
        """The greeting comes while the server is loading. Only the SDK answers this request."""
        self.submit("tests/loaded").result(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self._log.close()

    @property
    def stderr(self):
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def call(self, tool, **arguments):
        """The reply of a call that must succeed."""
        reply = self.call_raw(tool, arguments)
        assert not reply.get("isError"), reply["content"][0]["text"]
        return reply["structuredContent"]

    def error(self, tool, **arguments):
        """The text of a call that must be refused."""
        reply = self.call_raw(tool, arguments)
        assert reply.get("isError"), reply
        return reply["content"][0]["text"]

    def start(self, **arguments):
        return self.call("start_agent", **arguments)["invocation_id"]

    def result(self, invocation_id):
        while True:
            reply = self.call("wait_agent", invocation_id=invocation_id, wait_timeout_seconds=50)
            if reply["state"] == "finished":
                return reply["result"]
            assert not {"approval", "dialog"} & reply["snapshot"].keys(), reply

    def run(self, **arguments):
        return self.result(self.start(**arguments))

    def snapshot(self, invocation_id, when=lambda snapshot: True):
        """The first snapshot for which `when` holds. The run must not end before that."""
        for _ in range(PATIENCE * 20):
            reply = self.call("wait_agent", invocation_id=invocation_id, wait_timeout_seconds=0.05)
            assert reply["state"] == "running", reply
            if when(reply["snapshot"]):
                return reply["snapshot"]
        raise AssertionError(f"never came true; last seen: {reply}")

    def call_raw(self, tool, arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def request(self, method, params=None):
        message = self.submit(method, params).result(PATIENCE)
        assert "result" in message, message
        return message["result"]

    def submit(self, method, params=None):
        """Send a request without waiting. The future has `.id` and gives the whole response."""
        params = dict(params or {})
        if self._era == STATELESS:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": dict(self.capabilities),
                "io.modelcontextprotocol/clientInfo": self._client_info,
                **params.get("_meta", {}),
            }
        future = Future()
        future.id = next(self._ids)
        self._pending[future.id] = future
        if self._gone:
            raise ServerGone(self.stderr)
        self._write({"id": future.id, "method": method, "params": params})
        return future

    def notify(self, method, params=None):
        self._write({"method": method, "params": params or {}})

    def _greet(self):
        if self._era == STATELESS:
            return self.request("server/discover")
        hello = {"protocolVersion": self._era, "clientInfo": self._client_info}
        greeting = self.request("initialize", hello | {"capabilities": dict(self.capabilities)})
        self.notify("notifications/initialized")
        return greeting

    def _write(self, message):
        with self._lock:
            try:
                self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
                self.process.stdin.flush()
            except OSError as error:
                raise ServerGone(self.stderr) from error

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                message = json.loads(line)
                if "method" not in message and (future := self._pending.pop(message["id"], None)):
                    future.set_result(message)
                else:
                    self.notifications.append(message)
        self._gone = True
        while self._pending:
            log = "" if self._log.closed else self.stderr
            self._pending.popitem()[1].set_exception(ServerGone(log))
