"""Vibe, Cline and Kilo, which have no driver, as an operator's ACP agents.

Opt in with RIG_GUESTS=1, after `python -m tests.rig install guests`.
"""

import os

import pytest

from tests.live.lab import (
    add_programs,
    answer_of,
    decide,
    follow_up,
    server_environment,
    tokens_of,
    verdict,
)
from tests.rig import Sandbox, ScriptedModel
from tests.rig.guests import GUESTS, add_guest
from tests.support.server import PATIENCE, Server
from tests.support.waiting import eventually, is_alive

pytestmark = [
    pytest.mark.skipif(not os.environ.get("RIG_GUESTS"), reason="opt in with RIG_GUESTS=1"),
    pytest.mark.usefixtures("pinned_clis"),
]


class Agent:
    """One guest, with its model and its HOME."""

    def __init__(self, name, model, box):
        self.name, self.model, self.box = name, model, box
        self._command = add_guest(box, name, model.url)
        add_programs(box)

    def serve(self, **settings):
        settings |= {f"ACP_{self.name.upper()}": self._command, "MAX_ACCESS": "full"}
        return Server(server_environment(self.box, **settings), cwd=self.box.root)

    def task(self, *steps, **arguments):
        place = {"provider": self.name, "cwd": str(self.box.work)}
        return {**place, "prompt": "\n".join(steps), **arguments}

    def await_pid(self, name, server, run):
        note = self.box.work / f"{name}.pid"
        server.snapshot(run, lambda _: note.exists() and note.read_text())
        return int(note.read_text())


@pytest.fixture(params=GUESTS)
def agent(request):
    with ScriptedModel() as model, Sandbox(model.url) as box:
        yield Agent(request.param, model, box)


def test_an_answer_has_exact_usage_or_none_and_a_resume_recalls_it(agent):
    with agent.serve() as server:
        first = server.run(**agent.task("SAY:marmalade"))
        second = server.run(**agent.task("RECALL", session_id=first["session_id"]))
        unknown = server.run(**agent.task("SAY:no", session_id="no-such-session"))

    assert (answer_of(first), answer_of(second)) == ("marmalade", "RECALL:marmalade")
    assert first["provider_usage"] == ({} if agent.name == "cline" else tokens_of(1))
    assert second["provider_usage"] == (tokens_of(1) if agent.name == "kilo" else {})
    assert verdict(unknown) == ("failed", "session_not_found")


def test_an_approval_shows_the_whole_command_and_decides_whether_it_runs(agent):
    allowed, denied = (f"mark {word} {'and more ' * 10}to the end" for word in ("yes", "no"))
    with agent.serve() as server:
        run = server.start(**agent.task(f"RUN:{allowed}", f"RUN:{denied}", access="ask"))
        asked, result = decide(server, run, lambda detail: detail == allowed)

    assert [approval["detail"] for approval in asked] == [allowed, denied]
    assert verdict(result) == ("blocked", "permission_denied")
    assert result["changed_files"] == ["yes"]


def test_a_warm_agent_counts_each_turn_alone_and_a_refused_key_blocks(agent):
    with agent.serve(KEEP_WARM_SECONDS=300) as server:
        run = server.start(**agent.task("SAY:one", access="full"))
        server.result(run)
        worked = server.result(run := follow_up(server, run, "RUN:mark ran", "SAY:two"))
        refused = server.result(follow_up(server, run, "HTTP:401"))

    assert (answer_of(worked), worked["changed_files"]) == ("two", ["ran"])
    assert worked["provider_usage"] == (tokens_of(2) if agent.name == "vibe" else {})
    assert verdict(refused) == ("blocked", "not_signed_in")


def test_the_model_that_is_asked_for_gets_the_prompt(agent):
    wanted = "local/mock-2" if agent.name == "kilo" else "mock-2"
    with agent.serve() as server:
        result = server.run(**agent.task("SAY:hello", provider_options={"model": wanted}))

    request = agent.model.wait_for(lambda request: "SAY:hello" in str(request.prompts), PATIENCE)
    assert (answer_of(result), result["model"], request.model) == ("hello", wanted, "mock-2")


def test_a_cancel_ends_its_own_command_and_no_other_runs(agent):
    """Cline runs the second run's command in a daemon that belongs to the first."""
    with agent.serve() as server:
        runs, pids = {}, {}
        for name in ("first", "second"):
            runs[name] = server.start(**agent.task(f"RUN:hold {name}", "SAY:held", access="full"))
            pids[name] = agent.await_pid(name, server, runs[name])

        server.call("cancel_agent", invocation_id=runs["second"])

        eventually(lambda: not is_alive(pids["second"]))
        assert is_alive(pids["first"])
        (agent.box.work / "first.go").touch()
        assert answer_of(server.result(runs["first"])) == "held"
