"""One provider takes over from another."""

import json

import pytest

from agentnave.domain import events as ev
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.failure import Failure, Reason
from tests.unit.world import world

pytestmark = pytest.mark.anyio

QUOTA = ev.Failed(Failure(Reason.QUOTA_EXHAUSTED, "Spent.")), ev.TurnEnded()


def command(number, output=""):
    yield ev.ToolStarted("execute", f"step {number}")
    yield ev.ToolEnded("execute", exit_code=number % 2, output=output)


async def finished(w, run):
    (report,) = await w.services.waiter.wait([run], 3600)
    return report.result


def record_in(prompt):
    return json.loads(prompt.split("\n")[-1])


async def test_the_new_agent_gets_the_record_as_data():
    async with world(environ={"A_TOKEN": "k3y-9f8e7d6c5b4a"}) as w:
        first, _ = await w.run(prompt="Fix the login.")
        run = (await w.send(first, "go on")).invocation_id
        w.agent.emit(*command(0), *command(1, "k3y-9f8e7d6c5b4a"), ev.Said("Half\nway."), *QUOTA)
        assert "handoff_from" in (await finished(w, run)).error.hint

        await w.start("Finish it.", provider="codex", handoff_from=run)

    assert w.agent.received[0].startswith("Finish it.\n\n")
    assert record_in(w.agent.received[0]) == {
        "agent": "claude",
        "directory": "/project",
        "first_task_of_its_session": "Fix the login.",
        "task": "go on",
        "status": "failed",
        "error": "Spent.",
        "reason": "quota_exhausted",
        "last_text": "Half\nway.",
        "commands_run": 2,
        "last_commands": [
            {"command": "step 0", "exit_code": 0},
            {"command": "step 1", "exit_code": 1, "output": "[redacted]"},
        ],
    }


async def test_the_record_is_bounded():
    async with world() as w:
        run = await w.start("t" * 10**6)
        w.agent.emit(*(event for n in range(500) for event in command(n, "o" * 5000)))
        w.agent.reply("a" * 10**6)
        await finished(w, run)

        await w.start(handoff_from=run)

    assert len(prompt := w.agent.received[0]) < 20_000
    assert [one["command"] for one in record_in(prompt)["last_commands"]][::19] == [
        "step 480",
        "step 499",
    ]


async def test_a_live_or_unknown_run_is_refused():
    async with world() as w:
        live = await w.start()

        for run, words in ((live, "must be finished"), ("other", "list_agents")):
            with pytest.raises(InvalidRequest, match=words):
                await w.start(handoff_from=run)


async def test_a_follow_up_hands_over_the_work_before_it_but_none_after_it():
    async with world() as w:
        first = await w.start()
        w.agent.emit(*(event for n in range(30) for event in command(n)))
        w.agent.reply("Half done.")
        await finished(w, first)
        run = (await w.send(first, "go on")).invocation_id
        w.agent.emit(*command(30), *QUOTA)
        await finished(w, run)
        later = (await w.send(run, "and on")).invocation_id
        w.agent.emit(*command(31), *QUOTA)
        await finished(w, later)

        await w.start(handoff_from=run)

    record = record_in(w.agent.received[0])
    assert (record["last_text"], record["commands_run"]) == ("Half done.", 31)
    listed = [one["command"] for one in record["last_commands"]]
    assert listed == [f"step {n}" for n in range(11, 31)]
