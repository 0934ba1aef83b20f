"""A bare client of `codex app-server`, which stands for the user's own Codex."""

import itertools
import json
import subprocess
from contextlib import contextmanager


class CodexClient:
    def __init__(self, process):
        self._process = process
        self._ids = itertools.count(1)

    def send(self, **message):
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def call(self, method, **params):
        call_id = next(self._ids)
        self.send(id=call_id, method=method, params=params)
        return self._next(lambda line: line.get("id") == call_id and "method" not in line)["result"]

    def new_thread(self):
        return self.call("thread/start")["thread"]["id"]

    def run_turn(self, thread, prompt):
        self.call("turn/start", threadId=thread, input=[{"type": "text", "text": prompt}])
        self._next(lambda line: line.get("method") == "turn/completed")

    def _next(self, matches):
        return next(filter(matches, map(json.loads, self._process.stdout)))


@contextmanager
def app_server(box):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [box.bin / "codex", "app-server"]
    with subprocess.Popen(command, cwd=box.work, env=box.env, **pipes) as process:
        client = CodexClient(process)
        client.call("initialize", clientInfo={"name": "rig", "version": "1"})
        client.send(method="initialized")
        yield client
        process.communicate()
