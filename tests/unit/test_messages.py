"""Steering, queueing, interrupting, approving and following up."""

import anyio
import pytest

from agentnave.adapters.fake.agent import echo
from agentnave.adapters.fake.driver import FakeDriver
from agentnave.domain import events as ev
from agentnave.domain.access import Access
from agentnave.domain.errors import RequestError
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.provider import Abilities, Interrupt
from agentnave.domain.usage import Usage
from tests.unit.world import world

pytestmark = pytest.mark.anyio


def able(**abilities):
    return FakeDriver("claude", Abilities(**abilities))


async def test_a_message_joins_the_turn_of_a_cli_that_can_steer():
    async with world() as w:
        run = await w.start()
        assert (await w.send(run, "also this")).delivery == "steered"
        w.agent.reply("both done")
        result = await w.result(run)
        assert (result.output, result.earlier_outputs, result.warnings) == ("both done", (), ())
        assert w.agent.received == ["task", "also this"]


async def test_otherwise_it_is_the_next_turn_and_no_answer_or_usage_is_lost():
    async with world(driver=able()) as w:
        run = await w.start()
        assert (await w.send(run, "then this")).delivery == "queued"
        for answer in ("one", "two"):
            w.agent.emit(ev.Spent(Usage(output_tokens=20)), ev.TurnEnded(answer))
            await w.settle()
        result = await w.result(run)
        assert (result.output, result.earlier_outputs) == ("two", ("one",))
        assert result.provider_usage == Usage(output_tokens=40)


async def test_a_message_that_just_misses_the_turn_becomes_the_next():
    async with world() as w:
        run = await w.start()
        w.agent.reply("one")
        assert (await w.send(run, "late")).delivery == "queued"
        w.agent.reply("two")
        result = await w.result(run)
        assert (result.earlier_outputs, result.warnings) == (("one",), ())
        assert w.agent.received == ["task", "late"]


@pytest.mark.parametrize("event", [None, ev.Failed(Failure(Reason.RATE_LIMITED, "429"))])
async def test_a_queued_message_that_is_never_delivered_is_reported(event):
    async with world(driver=able()) as w:
        run = await w.start()
        await w.send(run, "then this")
        if event:
            w.agent.emit(event, ev.TurnEnded())
        else:
            await w.services.canceller.cancel(run)
        (warning,) = (await w.result(run)).warnings
        assert "not delivered" in warning
        assert "then this" in warning


@pytest.mark.parametrize(
    ("interrupt", "received"),
    [
        (Interrupt.COMPLETE, [["task", "instead"]]),
        (Interrupt.TURN_ONLY, [["task"], ["instead"]]),
        (Interrupt.NONE, [["task"], ["instead"]]),
    ],
)
async def test_an_interrupt_keeps_the_conversation_and_restarts_where_it_must(interrupt, received):
    async with world(driver=able(interrupt=interrupt)) as w:
        run = await w.start()
        sent = await w.send(run, "instead", interrupt=True)
        assert (sent.invocation_id, sent.delivery, w.alive) == (run, "interrupted", [w.agent])
        w.agent.reply("changed")
        result = await w.result(run)
        assert (result.status, result.output) == ("succeeded", "changed")
        assert [agent.received for agent in w.agents] == received
        assert {agent.session_id for agent in w.agents} == {result.session_id}


async def test_a_queued_message_does_not_run_after_the_interrupt_that_overtook_it():
    async with world(driver=able(interrupt=Interrupt.COMPLETE)) as w:
        run = await w.start()
        await w.send(run, "write the old plan")
        await w.send(run, "stop", interrupt=True)
        w.agent.reply("stopped")
        (warning,) = (await w.result(run)).warnings
        assert w.agent.received == ["task", "stop"]
        assert "not delivered" in warning
        assert "write the old plan" in warning


@pytest.mark.parametrize(
    ("second", "received", "dropped"),
    [(ev.Steer.REFUSED, ["task", "a", "b"], False), (ev.Steer.SEEN, ["task"], True)],
)
async def test_messages_that_a_cli_hands_back_keep_their_order(second, received, dropped):
    async with world() as w, anyio.create_task_group() as group:
        run, offered = await w.start(), []
        w.agent.steer = lambda message_id, text: offered.append(message_id)
        for text in "ab":
            group.start_soon(w.send, run, text)
            await w.settle()
        w.agent.emit(ev.Steered(offered[1], second), ev.Steered(offered[0], ev.Steer.REFUSED))
        for _ in received:
            w.agent.reply("done")
            await w.settle()
        assert w.agent.received == received
        assert ['"a"' in warning for warning in (await w.result(run)).warnings] == [True] * dropped


async def test_a_cli_that_ignores_an_interrupt_is_stopped_and_resumed():
    async with world() as w, anyio.create_task_group() as group:
        run = await w.start()
        w.agent.interrupt = lambda: None
        group.start_soon(lambda: w.send(run, "instead", interrupt=True))
        await w.advance(5)
        assert [agent.received for agent in w.alive] == [["instead"]]


async def test_interrupting_a_queued_run_loses_neither_text():
    async with world(max_concurrent=1) as w:
        await w.start()
        await w.send(await w.start("task"), "but differently", interrupt=True)
        w.agent.reply("done")
        await w.settle()
        assert w.agent.received == ["task\n\nbut differently"]


async def test_an_interrupt_alone_cancels_and_the_session_goes_on():
    async with world() as w:
        run = await w.start()
        assert (await w.send(run, interrupt=True)).delivery == "interrupted"
        assert ((await w.result(run)).status, w.alive) == ("cancelled", [])
        await w.send(run, "go on")
        assert w.agent.session_id == w.agents[0].session_id


@pytest.mark.parametrize(("switch_model", "processes"), [(True, 1), (False, 2)])
async def test_a_model_applies_from_the_next_turn_and_stays(switch_model, processes):
    async with world(driver=able(steer=True, switch_model=switch_model)) as w:
        run = await w.start(provider_options={"model": "small"})
        assert (await w.send(run, "harder", model="large")).delivery == "queued"
        w.agent.reply("one")
        await w.settle()
        w.agent.reply("two")
        assert ((await w.result(run)).model, len(w.agents)) == ("large", processes)
        await w.send(run, "more")
        assert w.agent.model == "large"


async def test_a_finished_run_goes_on_under_a_new_id_with_more_access():
    async with world() as w:
        run, result = await w.run(access=Access.READ_ONLY, label="review")
        sent = await w.send(run, "now fix it", access=Access.EDIT)
        assert (sent.delivery, sent.invocation_id != run) == ("resumed", True)
        assert (w.agent.session_id, w.agent.access) == (result.session_id, "edit")
        assert (await w.report(sent.invocation_id)).label == "review"


async def test_sends_that_make_no_sense_are_refused():
    async with world() as w:
        done, _ = await w.run()
        live = await w.start()
        w.launcher.missing.add("claude")
        never_started = await w.start()
        for run, message, options, words in [
            (live, None, {}, "give a message"),
            (live, " ", {}, "blank"),
            (live, "x", {"access": Access.EDIT}, "access cannot change"),
            (done, None, {"interrupt": True}, "nothing to interrupt"),
            (done, "x", {"access": Access.FULL}, "AGENTNAVE_MAX_ACCESS"),
            (never_started, "x", {}, "no session"),
        ]:
            with pytest.raises(RequestError, match=words):
                await w.send(run, message, **options)


async def test_an_approval_ends_a_wait_at_once_and_is_answered_only_once():
    async with world() as w:
        run = await w.start(access=Access.ASK)
        w.agent.emit(ev.ApprovalRequested("7", "Bash", "make test"))
        (report,) = await w.services.waiter.wait([run], 60)
        request_id = f"{run[:8]}-1"
        assert report.snapshot.approval == ev.ApprovalRequested(request_id, "Bash", "make test")
        await w.services.approver.answer(run, request_id, True)
        with pytest.raises(RequestError, match="not pending"):
            await w.services.approver.answer(run, request_id, False)
        assert (w.agent.approvals, (await w.snapshot(run)).approval) == ({"7": True}, None)


async def test_an_old_id_does_not_approve_what_a_restarted_cli_asks_under_the_same_id():
    async with world(driver=able()) as w:
        run = await w.start(access=Access.ASK)
        w.agent.emit(ev.ApprovalRequested("1", "Bash", "ls"))
        old = (await w.snapshot(run)).approval
        await w.send(run, "instead", interrupt=True)
        w.agent.emit(ev.ApprovalRequested("1", "Bash", "rm -r src"))
        new = (await w.snapshot(run)).approval
        with pytest.raises(RequestError, match="not pending"):
            await w.services.approver.answer(run, old.request_id, True)
        assert w.agent.approvals == {}
        await w.services.approver.answer(run, new.request_id, True)
        assert (len(w.agents), w.agent.approvals) == (2, {"1": True})


async def test_a_time_out_approves_nothing():
    async with world() as w:
        run = await w.start(access=Access.ASK, timeout_seconds=5)
        w.agent.emit(ev.ApprovalRequested("7", "Bash", "make test"))
        request_id = (await w.snapshot(run)).approval.request_id
        await w.advance(5)
        with pytest.raises(RequestError, match="not pending"):
            await w.services.approver.answer(run, request_id, True)
        assert ((await w.result(run)).status, w.agent.approvals) == ("timed_out", {})


async def test_a_warm_cli_takes_the_follow_up_and_leaves_when_its_time_is_up():
    async with world(echo, keep_warm_seconds=30) as w:
        sent = await w.send(await w.start(), "more", model="large")
        assert (await w.result(sent.invocation_id)).output == "more"
        assert [(a.received, a.model) for a in w.alive] == [(["task", "more"], "large")]
        await w.advance(30)
        assert w.alive == []


async def test_other_settings_need_a_cold_resume_and_the_warm_cli_goes_first():
    async with world(echo, keep_warm_seconds=30) as w:
        await w.send(await w.start(), "more", access=Access.EDIT)
        assert [(agent.received, agent.access) for agent in w.alive] == [(["more"], "edit")]


async def test_warm_clis_give_way_to_new_work_oldest_first():
    async with world(echo, keep_warm_seconds=30, max_concurrent=2) as w:
        for name in "abc":
            await w.start(name)
        assert [agent.received for agent in w.alive] == [["b"], ["c"]]


async def test_a_warm_cli_that_dies_well_into_its_turn_is_not_sent_the_message_again():
    async with world(keep_warm_seconds=30) as w:
        run, _ = await w.run()
        w.agent.process.on_input = lambda _: None
        sent = await w.send(run, "more")
        await w.advance(5)
        w.agent.process.end(Exit(signal="SIGKILL"))
        assert ((await w.result(sent.invocation_id)).error.reason, len(w.agents)) == ("crashed", 1)


@pytest.mark.parametrize("unnoticed", [False, True])
async def test_a_warm_cli_that_has_died_falls_back_to_a_cold_resume(unnoticed):
    async with world(echo, keep_warm_seconds=30) as w:
        run = await w.start()
        process = w.agent.process
        if unnoticed:
            process.on_input = lambda _: process.end(Exit(signal="SIGKILL"))
        else:
            process.end(Exit(signal="SIGKILL"))
        result = await w.result((await w.send(run, "more")).invocation_id)
        assert (result.status, result.output, result.warnings) == ("succeeded", "more", ())
        assert w.agent.received == ["more"]
