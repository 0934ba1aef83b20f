"""Any order of events, exits, cancels, time-outs and messages ends in one true result."""

import anyio
import anyio.lowlevel
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentnave.adapters.fake.driver import FakeDriver
from agentnave.domain import events as ev
from agentnave.domain.errors import RequestError
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.lifecycle import TRANSITIONS, Phase
from agentnave.domain.provider import Abilities, Interrupt
from agentnave.domain.request import RunOptions, Task
from tests.unit.world import world

MOVES = (
    *("say", "fail", "exit", "cancel", "tick", "time_out", "end_turn"),
    *("answer", "send", "interrupt", "switch") * 2,
)
abilities = st.builds(Abilities, st.booleans(), st.sampled_from(Interrupt), st.booleans())
# Each move is followed by a few turns of the event loop, so that moves land in each other's gaps.
plays = st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 6)), max_size=10)


def test_nothing_leaves_the_finished_phase():
    assert {phase for phase, _ in TRANSITIONS} == set(Phase) - {Phase.FINISHED}


class Game:
    def __init__(self, w, first):
        self.w = w
        self.runs = [first]
        self.accepted = {}
        self.cancel_results = []

    async def play(self, move, name):
        w, run = self.w, self.runs[0]
        agent = w.agents[-1] if w.agents else None
        if move == "cancel":
            self.cancel_results.append((await w.services.canceller.cancel(run)).result)
        elif move in ("tick", "time_out"):
            w.clock.advance(6 if move == "tick" else 100)
        elif move in ("send", "interrupt", "switch", "end_turn"):
            await self.send(run, move, name)
        elif move == "exit" and agent:
            agent.process.end(Exit(code=1))
        elif agent and agent.is_in_turn:
            failed = ev.Failed(Failure(Reason.UNKNOWN, "no"))
            said, ended = ev.Said(name), ev.TurnEnded()
            agent.emit(*{"say": [said], "answer": [said, ended], "fail": [failed, ended]}[move])

    async def send(self, run, move, name):
        try:
            sent = await self.w.services.messenger.send(
                run,
                None if move == "end_turn" else name,
                interrupt=move in ("interrupt", "end_turn"),
                model="other" if move == "switch" else None,
            )
        except RequestError:
            return
        if move != "end_turn":
            self.accepted[name] = sent.invocation_id
        self.runs.append(sent.invocation_id)


async def check(able, warm, moves):
    driver = FakeDriver("claude", able)
    async with world(driver=driver, keep_warm_seconds=warm, max_concurrent=1) as w:
        game = Game(
            w, await w.services.starter.start(Task("claude", "task", "/p", None, RunOptions(100)))
        )
        async with anyio.create_task_group() as group:
            for number, (move, gap) in enumerate(moves):
                group.start_soon(game.play, move, f"<{number}>")
                for _ in range(gap * gap):
                    await anyio.lowlevel.checkpoint()
            await w.advance(100)
            while w.alive or w.container.registry().live:
                await w.advance(100)
        results = {run: await w.result(run) for run in game.runs}
        first = results[game.runs[0]]

        assert w.alive == []
        assert w.container.machines().get(None).slots.free == 1
        assert all(result == first for result in game.cancel_results)
        assert (await w.services.canceller.cancel(game.runs[0])).result == first
        received = " ".join(text for agent in w.agents for text in agent.received)
        for result in results.values():
            assert (result.error is None) == (result.status == "succeeded")
            assert result.error is None or result.error.code != "supervision_lost"
        for name, run in game.accepted.items():
            # A resumed run's message is its prompt, whose fate is the run's own status.
            was_told = name in " ".join(results[run].warnings) or (
                run != game.runs[0] and results[run].error
            )
            assert received.count(name) == 1 or (name not in received and was_told)


@settings(max_examples=250)
@example(Abilities(), 0, [("send", 1), ("answer", 0), ("exit", 0)])
@given(abilities, st.sampled_from([0, 30]), plays)
def test_one_result_no_process_and_each_message_delivered_once_or_reported(able, warm, moves):
    anyio.run(check, able, warm, moves)
