"""The servers behind one interface. Every call goes over real stdio, with the same client."""

import json
import sys
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

from agentnave.adapters.providers.registry import BUILT_IN
from benchmarks.peers import RELEASE, command_of, folder_of
from benchmarks.report import RELEASED
from benchmarks.stage import Order, Stage
from tests.support.server import COMMAND, Server

AT_ONCE = 256
_WAIT_SECONDS = 140


class Contender(ExitStack, ABC):
    name: ClassVar[str]

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.stage = stage
        env = stage.environment()
        command = self.prepare(env)
        self.server = self.enter_context(
            Server(env, command=command, cwd=stage.root, until_loaded=False)
        )
        self.pid: int = self.server.process.pid
        assert self.server.request("tools/list")["tools"], f"{self.name} lists no tools"

    def prepare(self, env: dict[str, str]) -> list[str]:
        """Add to its environment, and return its command."""
        return command_of(self.name)

    @abstractmethod
    def start(self, order: Order, cwd: Path) -> Any:
        """Returns a handle on the run."""

    @abstractmethod
    def wait(self, handle: Any) -> object:
        """Returns the answer, or else whatever came in its place."""

    def cancel(self, handle: Any) -> None:
        raise NotImplementedError(f"{self.name} cannot cancel")

    def await_loading(self) -> None:
        """Returns once it has loaded all that it loads unasked."""

    def tidy(self) -> None:
        """End what finished runs have left running. This is never timed."""

    def run(self, order: Order, cwd: Path | None = None) -> Any:
        handle = self.start(order, cwd or self.stage.work)
        order.check(self.wait(handle))
        return handle

    def call(self, tool: str, **arguments: object) -> Any:
        reply = self.server.call_raw(tool, arguments)
        assert not reply.get("isError"), f"{self.name}: {reply}"
        return json.loads(reply["content"][0]["text"])


class AgentNave(Contender):
    name = "AgentNave"

    def prepare(self, env: dict[str, str]) -> list[str]:
        # Pinned, or the server would also look for CLIs in the machine's usual folders.
        env |= {f"AGENTNAVE_BIN_{name.upper()}": str(self.stage.bin / name) for name in BUILT_IN}
        env["AGENTNAVE_MAX_CONCURRENT"] = str(AT_ONCE)
        env["AGENTNAVE_MAX_WAIT_SECONDS"] = str(_WAIT_SECONDS)
        return list(COMMAND)

    def await_loading(self) -> None:
        self.server.await_loading()

    def start(self, order: Order, cwd: Path) -> str:
        return self.server.start(provider="claude", prompt=order.prompt, cwd=str(cwd))

    def wait(self, handle: str) -> object:
        return self._answer(
            self.server.call("wait_agent", invocation_id=handle, wait_timeout_seconds=_WAIT_SECONDS)
        )

    def run_in_one_call(self, order: Order, cwd: Path) -> dict[str, Any]:
        task = {"provider": "claude", "prompt": order.prompt, "cwd": str(cwd)}
        reply = self.server.call("start_agent", **task, wait_timeout_seconds=_WAIT_SECONDS)
        order.check(self._answer(reply))
        return reply["result"]

    def cancel(self, handle: str) -> None:
        reply = self.server.call("cancel_agent", invocation_id=handle)
        assert reply["result"]["status"] == "cancelled", reply

    @staticmethod
    def _answer(reply: dict[str, Any]) -> object:
        result = reply.get("result", {})
        return result["output"] if result.get("status") == "succeeded" else reply


class Released(AgentNave):
    name = RELEASED

    def prepare(self, env: dict[str, str]) -> list[str]:
        # Not PYTHONPATH, which every process of a run would inherit.
        source = str(folder_of(RELEASE) / "src")
        code = (
            f"import sys; sys.path.insert(0, {source!a}); import agentnave.main as it; "
            f"assert it.__file__.startswith({source!a}); sys.exit(it.main())"
        )
        super().prepare(env)
        return [sys.executable, "-c", code]


class AgentDispatch(Contender):
    name = "agent-dispatch"

    def prepare(self, env: dict[str, str]) -> list[str]:
        self._agents: dict[Path, str] = {}
        config = Path(env["HOME"], "agents.yaml")
        config.write_text(f"settings:\n  max_concurrency: {AT_ONCE}\n")
        env["AGENT_DISPATCH_CONFIG"] = str(config)
        return super().prepare(env)

    def start(self, order: Order, cwd: Path) -> str:
        if cwd not in self._agents:
            self._agents[cwd] = name = f"agent{len(self._agents)}"
            self.call("add_agent", name=name, directory=str(cwd), description="Stand-in")
        return self.call("dispatch_async", agent=self._agents[cwd], task=order.prompt)["job_id"]

    def wait(self, handle: str) -> object:
        job = self.call("dispatch_wait", job_id=handle, timeout_seconds=_WAIT_SECONDS)
        return job["result"]["result"] if job.get("status") == "done" else job

    def cancel(self, handle: str) -> None:
        reply = self.call("dispatch_cancel", job_id=handle)
        assert reply.get("status") == "cancelled", reply


class AgentPrism(Contender):
    name = "agentprism"

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._sessions: set[str] = set()

    def start(self, order: Order, cwd: Path) -> str:
        reply = self.call("agent_spawn", provider="claude", task=order.prompt, cwd=str(cwd))
        self._sessions.add(reply["session_id"])
        return reply["session_id"]

    def wait(self, handle: str) -> object:
        reply = self.call("agent_wait", session_id=handle, timeout_seconds=_WAIT_SECONDS)
        return reply["output"] if reply.get("status") == "done" else reply

    def cancel(self, handle: str) -> None:
        self._sessions.remove(handle)
        reply = self.call("agent_kill", session_id=handle)
        assert reply.get("status") == "killed", reply

    def tidy(self) -> None:
        for handle in list(self._sessions):
            self.cancel(handle)


class ClaudeCodeMcp(Contender):
    """Its one tool blocks, so the handle is the pending call."""

    name = "claude-code-mcp"

    def start(self, order: Order, cwd: Path) -> Any:
        arguments = {"prompt": order.prompt, "workFolder": str(cwd)}
        return self.server.submit("tools/call", {"name": "claude_code", "arguments": arguments})

    def wait(self, handle: Any) -> object:
        response = handle.result(_WAIT_SECONDS)
        return response["result"]["content"][0]["text"] if "result" in response else response


WITH_START_AND_WAIT = (AgentNave, AgentDispatch, AgentPrism)
ALL = (*WITH_START_AND_WAIT, ClaudeCodeMcp)


def enter(stage: Stage, kind: type[Contender]) -> Contender:
    """A server that has done one run, and that ends with the stage."""
    contender = stage.enter_context(kind(stage))
    warm_up(contender)
    return contender


def warm_up(contender: Contender) -> None:
    contender.run(Order())
    contender.tidy()


def minimal_server(stage: Stage) -> Server:
    """It has answered `tools/list`."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("minimal_server.py"))]
    server = Server(stage.environment(), command=command, cwd=stage.root, until_loaded=False)
    assert server.request("tools/list")["tools"]
    return server
