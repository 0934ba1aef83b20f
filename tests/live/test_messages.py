"""What `send_agent` says it did is what the model received, exactly once."""

import pytest

from tests.live.lab import answer_of, follow_up, times_heard, unique
from tests.support.waiting import is_alive


def send(server, run, **arguments):
    reply = server.call("send_agent", invocation_id=run, **arguments)
    assert reply["invocation_id"] == run
    return reply["delivery"]


def test_a_message_joins_the_turn_or_follows_it_and_can_switch_the_model(lab):
    steers = lab.profile.abilities.steer
    with lab.serve_warm() as server:
        # During a tool call.
        command = unique("command")
        run = server.start(**lab.task(f"RUN:hold {command}", "SAY:first", access="full"))
        lab.await_pid(command, server, run)
        delivery = send(server, run, message="SAY:during-tool")
        lab.release(command)
        result = server.result(run)

        assert delivery == ("steered" if steers else "queued")
        assert answer_of(result) == "during-tool"
        assert result.get("earlier_outputs", []) == ([] if steers else ["first"])
        assert times_heard(lab.model.requests[-1], "SAY:during-tool") == 1
        lab.assert_tokens(result, *([2] if steers else [2, 1]))

        # While the model writes its final answer.
        gate = unique("gate")
        run = follow_up(server, run, f"GATE:{gate}", "SAY:second")
        lab.await_request(gate)
        delivery = send(server, run, message="SAY:during-answer")
        lab.model.open(gate)
        result = server.result(run)

        assert delivery in (("steered", "queued") if steers else ("queued",))
        assert answer_of(result) == "during-answer"
        assert times_heard(lab.model.requests[-1], "SAY:during-answer") == 1
        if delivery == "queued":
            assert result["earlier_outputs"] == ["second"]

        # With another model, which takes over from the next turn.
        gate = unique("gate")
        lab.model.requests.clear()
        run = follow_up(server, run, f"GATE:{gate}", "SAY:third")
        lab.await_request(gate)
        delivery = send(server, run, message="SAY:switched", model=lab.models[1])
        lab.model.open(gate)
        result = server.result(run)

        assert delivery == "queued"
        assert (result["earlier_outputs"], answer_of(result)) == (["third"], "switched")
        assert result["model"] == lab.models[1]
        used = [request.model for request in lab.model.requests]
        assert used == [model.rpartition("/")[2] for model in lab.models]
        assert times_heard(lab.model.requests[-1], "SAY:switched") == 1
        lab.assert_tokens(result, 1, 1)


def test_an_interrupt_ends_the_running_command_and_keeps_the_conversation(lab):
    server, first, second = lab.server, unique("command"), unique("command")
    run = server.start(**lab.task(f"RUN:hold {first}", "SAY:never said", access="full"))
    interrupted = lab.await_pid(first, server, run)

    delivery = send(server, run, interrupt=True, message=f"RUN:hold {second}")
    running = lab.await_pid(second, server, run)

    assert delivery == "interrupted"
    assert not is_alive(interrupted)
    assert times_heard(lab.model.requests[-1], f"RUN:hold {first}") == 1
    assert times_heard(lab.model.requests[-1], f"RUN:hold {second}") == 1

    assert send(server, run, interrupt=True) == "interrupted"
    ended = server.result(run)

    assert ended["status"] == "cancelled"
    assert not is_alive(running)
    assert not ended.get("earlier_outputs")

    resumed = server.result(follow_up(server, run, "RECALL"))

    assert answer_of(resumed) == "RECALL:never said"
    assert resumed["session_id"] == ended["session_id"]


@pytest.mark.oldest
def test_no_older_message_runs_after_a_stop(lab):
    server, command, plan = lab.server, unique("command"), lab.work / unique("old-plan")
    run = server.start(**lab.task(f"RUN:hold {command}", "SAY:never said", access="full"))
    lab.await_pid(command, server, run)

    send(server, run, message=f"WRITE:{plan}")
    send(server, run, interrupt=True, message="SAY:stopped")
    result = server.result(run)

    assert answer_of(result) == "stopped"
    assert not plan.exists()
    heard = "\n".join(lab.model.requests[-1].prompts)
    came_in_order = 0 <= heard.find(plan.name) < heard.find("SAY:stopped")
    assert came_in_order or plan.name in str(result.get("warnings")), (heard, result)
