"""However a run ends, a child that left the CLI's session and environment ends with it."""

import itertools
import time

import pytest

from tests.live.lab import answer_of, times_heard, unique
from tests.rig.script import NARRATION
from tests.support.waiting import eventually, is_alive


def start_hanging(lab, server, **arguments):
    """A run that detaches a child, and then waits on a model that never answers."""
    child = unique("child")
    task = lab.task(f"RUN:detach {child}", "HANG", access="full", **arguments)
    lab.model.requests.clear()
    return server.start(**task), child


def assert_ended_early(lab, result, status, child):
    assert not is_alive(lab.pid(child))
    assert not lab.processes()
    assert (result["status"], result["error"]["code"]) == (status, status)
    assert (result["output"], result["partial"]) == (NARRATION, True)
    assert result["session_id"]


@pytest.mark.every_cli
def test_a_cancel_and_a_time_out_leave_nothing_but_the_session_and_the_last_text(lab):
    began = time.monotonic()
    run, child = start_hanging(lab, lab.server)
    lab.server.snapshot(run, lambda _: len(lab.model.requests) == 2)
    needed = time.monotonic() - began
    assert is_alive(lab.pid(child))
    seen = lab.server.snapshot(run, lambda snapshot: snapshot.get("tool_calls") == 1)
    assert child in seen["last_action"]

    cancelled = lab.server.call("cancel_agent", invocation_id=run)["result"]

    assert_ended_early(lab, cancelled, "cancelled", child)
    assert cancelled["session_id"] == seen["session_id"]

    # The time-out must fall after the tool call, however slow this machine is just now.
    for attempt in itertools.count():
        limit = (needed * 1.5 + 1) * 2**attempt
        resume = {"session_id": cancelled["session_id"], "timeout_seconds": limit}
        run, next_child = start_hanging(lab, lab.server, **resume)
        timed_out = lab.server.result(run)
        if len(lab.model.requests) == 2 or timed_out["status"] != "timed_out":
            break

    assert_ended_early(lab, timed_out, "timed_out", next_child)
    assert timed_out["session_id"] == cancelled["session_id"]
    assert times_heard(lab.model.requests[-1], f"detach {next_child}") == 1


def test_a_normal_finish_ends_a_background_child_and_names_it(lab):
    child = unique("child")

    result = lab.run(f"RUN:detach {child}", "SAY:finished", access="full")

    assert not is_alive(lab.pid(child))
    assert not lab.processes()
    assert answer_of(result) == "finished"
    assert any("sleep" in warning for warning in result["warnings"])


def test_nothing_survives_a_killed_server(lab):
    child, command = unique("child"), unique("command")
    with lab.serve(MAX_ACCESS="full") as server:
        run = server.start(**lab.task(f"RUN:detach {child}", f"RUN:hold {command}", access="full"))
        started = {lab.await_pid(command, server, run), lab.pid(child)}
        assert started < lab.processes()

        server.process.kill()

        eventually(lambda: not any(map(is_alive, started)))
        lab.await_no_processes()
