"""One run with its fault, from the manager's side. A wrong result raises `AssertionError`."""

import time
from dataclasses import dataclass
from typing import Any

from benchmarks.soak.faults import ANSWER, FAULTS, SUCCEEDED, Fault, Manager
from tests.support.features import Features
from tests.support.server import PATIENCE, Server
from tests.support.waiting import eventually, is_alive

Result = dict[str, Any]


@dataclass(frozen=True)
class Case:
    token: str
    fault_name: str
    delay: float
    """Before a cancel that races with the run."""
    used: frozenset[str]
    """Its features."""
    action: str
    """For its worktree."""


def play(server: Server, features: Features, case: Case) -> None:
    fault, pid_file = FAULTS[case.fault_name], features.notes / f"{case.token}.pids"
    if "sandbox" in case.used:
        fault = fault.in_sandbox or fault
    script = fault.script.replace("TOKEN", case.token).replace("PIDS", repr(str(pid_file)))
    run = server.start(**features.task(case.used, case.token, script), **fault.arguments)
    cancelled = None
    match fault.manager:
        case Manager.CANCELS_ONCE_IT_RUNS:
            eventually(lambda: pid_file.exists() or _has_ended(server, run), PATIENCE)
            cancelled = server.call("cancel_agent", invocation_id=run)["result"]
        case Manager.CANCELS_AT_ANY_TIME:
            time.sleep(case.delay)
            cancelled = server.call("cancel_agent", invocation_id=run)["result"]
        case Manager.DROPS_A_WAIT:
            call = {"name": "wait_agent", "arguments": {"invocation_id": run}}
            server.notify(
                "notifications/cancelled", {"requestId": server.submit("tools/call", call).id}
            )
    result = _result(server, run)
    assert cancelled in (None, result), f"the result changed from {cancelled} to {result}"
    _check(result, fault, case.token)
    if pid_file.exists():
        alive = [pid for pid in pid_file.read_text().split() if is_alive(int(pid))]
        assert not alive, f"processes {alive} outlived the result"
    features.check(case.used, case.token, result)
    if fault.manager is Manager.FOLLOWS_UP:
        token = f"{case.token}-again"
        reply = server.call("send_agent", invocation_id=run, message=ANSWER.replace("TOKEN", token))
        second = _result(server, reply["invocation_id"])
        _check(second, fault, token)
        assert second["session_id"] == result["session_id"], "the follow-up lost its session"
        assert second.get("worktree") == result.get("worktree"), "it lost its worktree"
    features.resolve(server, run, case.token, result, case.action)


def _has_ended(server: Server, run: str) -> bool:
    return "result" in server.call("wait_agent", invocation_id=run, wait_timeout_seconds=0.2)


def _result(server: Server, run: str) -> Result:
    for _ in range(3):
        reply = server.call("wait_agent", invocation_id=run, wait_timeout_seconds=50)
        if "result" in reply:
            return reply["result"]
    raise AssertionError(f"no result came: {reply}")


def _check(result: Result, fault: Fault, token: str) -> None:
    error = result["error"] or {}
    verdict = (result["status"], error.get("reason") or error.get("code"))
    assert verdict in fault.verdicts, f"expected one of {fault.verdicts}: {result}"
    if verdict == SUCCEEDED:
        assert result["output"] == fault.output.replace("TOKEN", token), f"wrong answer: {result}"
