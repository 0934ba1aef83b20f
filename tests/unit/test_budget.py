"""Stopping a run that spends too much, and showing what it has spent so far."""

from dataclasses import replace

import pytest

from agentnave.adapters.fake.driver import FakeDriver
from agentnave.adapters.mcp.arguments import Arguments, BudgetGiven
from agentnave.domain import events as ev
from agentnave.domain.budget import Budget
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.usage import TOKEN_FIGURES, Usage
from tests.unit.world import world

pytestmark = pytest.mark.anyio

CALL = ev.ToolStarted("read", "a")
REQUEST = ev.Spent(Usage(1, 0.5, input_tokens=60, cached_input_tokens=30, output_tokens=10))
GAP = ev.Spent(Usage(), TOKEN_FIGURES)


def counting_world():
    driver = FakeDriver("claude")
    driver.profile = replace(driver.profile, budgets=frozenset(Budget(0, 0, 0).limits))
    return world(driver=driver)


@pytest.mark.parametrize("budget", [Budget(tool_calls=2), Budget(tokens=200), Budget(cost_usd=1)])
async def test_a_run_stops_past_its_budget_and_can_be_resumed(budget):
    async with counting_world() as w:
        run = await w.start(budget=budget)
        w.agent.emit(REQUEST, CALL, REQUEST, CALL)
        assert (await w.snapshot(run)).provider_usage.input_tokens == 120

        w.agent.emit(REQUEST, ev.Said("So far."), CALL)
        result = await w.result(run)
        assert (result.status, result.error.reason) == ("failed", "limit_reached")
        assert f"budget.{next(iter(budget.limits))}" in result.error.message
        assert (result.output, result.partial, w.alive) == ("So far.", True, [])

        resumed = await w.send(run, "go on", budget=Budget())
        w.agent.emit(*[REQUEST, CALL] * 5)
        w.agent.reply("Done.")
        assert (await w.result(resumed.invocation_id)).status == "succeeded"


async def test_a_follow_up_keeps_the_budget():
    async with counting_world() as w:
        run, _ = await w.run(budget=Budget(tool_calls=0))
        resumed = await w.send(run, "go on")
        w.agent.emit(CALL)

        assert (await w.result(resumed.invocation_id)).error.reason == "limit_reached"


async def test_an_answer_that_goes_past_the_budget_is_kept():
    async with counting_world() as w:
        run = await w.start(budget=Budget(tokens=1))
        w.agent.emit(REQUEST)
        await w.settle()
        w.agent.reply("Done.")
        result = await w.result(run)

    assert result.status == "succeeded"
    assert "It reached 100, past budget.tokens (1)." in result.warnings[0]


async def test_provisional_usage_counts_until_the_exact_figure_replaces_it():
    async with counting_world() as w:
        run = await w.start()
        assert (await w.snapshot(run)).provider_usage is None
        w.agent.emit(ev.SpentSoFar(Usage(input_tokens=5)), ev.SpentSoFar(Usage(input_tokens=50)))
        assert (await w.snapshot(run)).provider_usage == Usage(input_tokens=50)
        w.agent.emit(REQUEST)
        assert (await w.snapshot(run)).provider_usage == REQUEST.usage


@pytest.mark.parametrize(
    "events",
    [[GAP, CALL] * 3, [CALL] * 51, [replace(GAP, is_open_ended=True), REQUEST, CALL]],
    ids=["gaps", "silence", "unseen work"],
)
async def test_a_figure_that_cannot_be_known_stops_the_run(events):
    async with counting_world() as w:
        run = await w.start(budget=Budget(tokens=10**9))
        w.agent.emit(*events)

        assert "cannot be kept" in (await w.result(run)).error.message


async def test_a_request_that_goes_unreported_now_and_then_does_not_stop_the_run():
    async with counting_world() as w:
        run = await w.start(budget=Budget(tokens=10**9))
        w.agent.emit(*[GAP, CALL, GAP, CALL, REQUEST] * 30)
        w.agent.reply("Done.")
        result = await w.result(run)

        assert (result.status, result.provider_usage.input_tokens) == ("succeeded", None)


async def test_provisional_usage_still_counts_if_no_exact_figure_comes():
    async with counting_world() as w:
        run = await w.start(budget=Budget(tokens=100))
        so_far = ev.SpentSoFar(Usage(input_tokens=60))
        w.agent.emit(so_far, GAP, so_far, CALL)

        assert "It reached 120" in (await w.result(run)).error.message


async def test_requests_whose_calls_the_cli_hides_stop_the_run_too():
    async with counting_world() as w:
        run = await w.start(budget=Budget(tokens=1))
        w.agent.emit(REQUEST, REQUEST, REQUEST)

        assert (await w.result(run)).error.reason == "limit_reached"


@pytest.mark.parametrize(
    ("budget", "words"),
    [
        (Budget(tokens=5), "does not report tokens in time.*use tool_calls"),
        (Budget(tool_calls=-1), "whole number"),
        (Budget(tool_calls=1.5), "whole number"),
        (Budget(tool_calls=True), "whole number"),
        (Budget(cost_usd=10**400), "too large"),
        (Budget(cost_usd=float("nan")), "a number"),
    ],
)
async def test_a_budget_that_cannot_be_kept_is_refused(budget, words):
    async with world() as w:
        with pytest.raises(InvalidRequest, match=words):
            await w.start(budget=budget)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (5, "an object with only tool_calls, tokens or cost_usd"),
        ({"turns": 1}, "only tool_calls, tokens or cost_usd"),
        ({"tool_calls": True}, "should be a number"),
    ],
)
def test_a_tool_says_what_a_budget_takes(given, words):
    class Call(Arguments):
        budget: BudgetGiven | None = None

    with pytest.raises(InvalidRequest, match=f"request: budget: .*{words}. Then retry"):
        Call.checked({"budget": given})
