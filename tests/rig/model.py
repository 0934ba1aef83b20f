"""The scripted model: one loopback port that speaks every API in `wire`.

A CLI's base address is `<url>/<provider>`. Three CLIs share one API, and a step must name its
tool correctly even when that tool is not offered, so the address says who is calling.
"""

import json
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

from tests.rig.asides import untangled
from tests.rig.conversation import Answer, Failure, Json, Request, Stop
from tests.rig.housekeeping import is_housekeeping, neutral_answer
from tests.rig.script import perform
from tests.rig.wire import WIRES
from tests.rig.wire.payload import Payload, document

ECHOED_HEADER = "x-should-retry"
"""A failure carries the value that its request had."""
# A client that gets the data and the break at the same moment may never pass the data on.
_SECONDS_BEFORE_CUT = 0.3


class ScriptedModel:
    """`requests` holds the calls made for turns, in order; `housekeeping` holds the others."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.housekeeping: list[Request] = []
        self._changed = threading.Condition()
        self._open_gates: set[str] = set()
        self._counts: Counter[object] = Counter()
        self._closed = False
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        # The interval is how long a shutdown can take.
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._server.shutdown()
        self._server.server_close()

    def open(self, gate: str) -> None:
        """Let every reply held by `GATE:<gate>` go, now and from now on."""
        with self._changed:
            self._open_gates.add(gate)
            self._changed.notify_all()

    def wait_for(
        self, predicate: Callable[[Request], object] = lambda _: True, timeout: float = 60
    ) -> Request:
        """The first request, past or future, that satisfies `predicate`. Blocks the thread."""
        with self._changed:
            found = self._changed.wait_for(
                lambda: next(filter(predicate, self.requests), None), timeout
            )
        if found is None:
            raise TimeoutError(f"no such request in {timeout} s; received {self.requests}")
        return found

    def reply_to(self, request: Request) -> Answer | Failure:
        housekeeping = is_housekeeping(request)
        with self._changed:
            (self.housekeeping if housekeeping else self.requests).append(request)
            self._changed.notify_all()
        if "no-such" in request.model:
            return Failure(404, f"model {request.model} does not exist")
        return neutral_answer(request) if housekeeping else perform(request, self)

    def hold(self, gate: str | None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or gate in self._open_gates)
            if self._closed:
                raise ConnectionAbortedError("the scripted model has closed")

    def count(self, key: object) -> int:
        with self._changed:
            self._counts[key] += 1
            return self._counts[key]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Tests stop CLIs in the middle of a request all the time.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self) -> None:
        self._send(200, Payload("text/plain", ""))

    def do_GET(self) -> None:
        self._send(404, document({"error": {"message": f"nothing is served at {self.path}"}}))

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionResetError("the client left while sending")
        path = urlsplit(self.path).path
        wire = next((wire for wire in WIRES if wire.serves(path)), None)
        if wire is None:
            self.do_GET()
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            request = wire.read(path, json.loads(raw))
            history = tuple(untangled(request.history))
            request = replace(request, history=history, headers=headers, cli=path.split("/")[1])
            reply = self.server.model.reply_to(request)
        except (ValueError, LookupError) as problem:
            # A dropped connection would have the CLI retry for minutes over a typing error.
            traceback.print_exc()
            self._send(400, document(wire.error(Failure(400, f"bad script: {problem!r}"))))
            return
        if isinstance(reply, Failure):
            self._send_failure(reply, wire.error(reply))
        elif reply.stop is Stop.CUT:
            self._send_and_cut(wire.answer(path, request, reply))
        else:
            self._send(200, wire.answer(path, request, reply))

    def _send_failure(self, failure: Failure, usual_body: Json) -> None:
        payload = document(usual_body)
        if failure.body is not None:
            is_json = failure.body.startswith(("{", "["))
            payload = Payload("application/json" if is_json else "text/plain", failure.body)
        headers = dict(failure.headers)
        if ECHOED_HEADER in self.headers:
            headers[ECHOED_HEADER] = self.headers[ECHOED_HEADER]
        if failure.retry_after is not None:
            headers["Retry-After"] = str(failure.retry_after)
        self._send(failure.status, payload, headers)

    def _send_and_cut(self, payload: Payload) -> None:
        """Send one chunk, and close the connection without the empty chunk that ends a body."""
        data = payload.text.encode()
        self.send_response(200)
        self.send_header("Content-Type", payload.content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        time.sleep(_SECONDS_BEFORE_CUT)
        self.close_connection = True

    def _send(self, status: int, payload: Payload, headers: dict[str, str] | None = None) -> None:
        data = payload.text.encode()
        self.send_response(status)
        self.send_header("Content-Type", payload.content_type)
        self.send_header("Content-Length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        """The requests are kept on the model instead."""
