"""What a job costs the manager: its calls, and the characters that enter its context."""

import json
import sys
from collections.abc import Callable
from typing import Any

from benchmarks.report import OURS, Findings, Row, Rule
from tests.live import jobs
from tests.live.lab import server_environment
from tests.rig import Sandbox
from tests.rig.cued_model import CuedModel
from tests.support.server import Server

_PROVIDERS = ("claude", "codex", "gemini")
_JOBS = (
    ("the fix of 18 commands", jobs.fix, "", 1),
    ("a review by three vendors", jobs.review, "team", 2),
    ("best of three", jobs.best_of_three, "team,workspace", 5),
)
_NOTE = (
    f"The real {', '.join(_PROVIDERS)} on the scripted model. Tool text is the server's "
    "instructions and each tool's name, description and input schema, which a session pays for "
    "once. Arguments are compact JSON, and replies are the text that the server sends. The "
    "throw-away folder counts as `/home/me`. The calls and replies go to stderr."
)


class CountingManager:
    def __init__(self, server: Server, root: str) -> None:
        self._server, self._root = server, root
        self.calls = 0
        tools = server.request("tools/list")["tools"]
        shown = [[tool["name"], tool["description"], tool["inputSchema"]] for tool in tools]
        tool_text = len(server.greeting["instructions"]) + len(_compact(shown))
        self.characters = {"tool text": tool_text, "arguments": 0, "replies": 0}

    def call(self, tool: str, **arguments: object) -> dict[str, Any]:
        reply = self._server.call_raw(tool, arguments)
        texts = f"{tool} {_compact(arguments)}", reply["content"][0]["text"]
        sent, received = (text.replace(self._root, "/home/me") for text in texts)
        print(f"> {sent}\n< {received}", file=sys.stderr)
        assert not reply.get("isError"), received
        self.calls += 1
        self.characters["arguments"] += len(sent)
        self.characters["replies"] += len(received)
        return reply["structuredContent"]


def measure(quick: bool) -> Findings:
    return Findings([row for job in _JOBS for row in _rows(*job)], _NOTE)


def _rows(title: str, job: Callable[..., None], toolsets: str, most_calls: int) -> list[Row]:
    with CuedModel() as model, Sandbox(model.url, *_PROVIDERS) as box:
        env = server_environment(box, TOOLSETS=toolsets, MAX_WAIT_SECONDS=140)
        with Server(env, cwd=box.root) as server:
            manager = CountingManager(server, str(box.root))
            job(manager.call, model, box, _PROVIDERS)
    target = Rule(f"≤ {most_calls}", manager.calls <= most_calls)
    characters = {OURS: sum(manager.characters.values()), **manager.characters}
    return [
        Row(f"Calls for {title}", {OURS: manager.calls}, "{:,}".format, target),
        Row(f"Characters for {title}", characters, "{:,}".format),
    ]


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
