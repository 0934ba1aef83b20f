"""Any order of events, exits, cancels, time-outs, messages and approvals gives one true result."""

import re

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
from agentnave.domain.turn import MOVES as TURN_MOVES
from agentnave.domain.turn import TurnAction, TurnState, TurnTrigger
from tests.unit.world import world

MOVES = (
    *("say", "fail", "exit", "cancel", "tick", "time_out", "end_turn"),
    *("hold_steers", "refuse_steer", "accept_steer"),
    *("answer", "send", "interrupt", "switch", "ask", "look", "allow") * 2,
)
abilities = st.builds(Abilities, st.booleans(), st.sampled_from(Interrupt), st.booleans())
# Each move is followed by a few turns of the event loop, so that moves land in each other's gaps.
plays = st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 6)), max_size=14)


def test_nothing_leaves_the_finished_phase():
    assert {phase for phase, _ in TRANSITIONS} == set(Phase) - {Phase.FINISHED}


def test_every_turn_can_end_and_only_a_cancelled_one_has_no_next():
    over = {TurnState.ENDED, TurnState.INTERRUPTED, TurnState.CANCELLED}
    for state in set(TurnState) - over - {TurnState.IDLE}:
        after, action = TURN_MOVES[state, TurnTrigger.END]
        assert (after in over, action) == (True, TurnAction.STOP_LISTENING)
    assert {state for state, _ in TURN_MOVES} == set(TurnState) - {TurnState.CANCELLED}
    assert {state for state, _ in TURN_MOVES.values()} == set(TurnState)


class Game:
    def __init__(self, w, first):
        self.w = w
        self.runs = [first]
        self.accepted = {}
        self.cancel_results = []
        self.seen_approvals = []
        self.allowed_by_manager, self.allowed_in_cli = [], []
        self.held_steers = []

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
        elif move == "look":
            snapshot = (await w.services.waiter.wait([run], 0))[0].snapshot
            self.seen_approvals += filter(None, [snapshot and snapshot.approval])
        elif move == "allow" and self.seen_approvals:
            await self.allow(run, self.seen_approvals[0])
        elif move == "hold_steers" and agent:
            agent.steer = lambda *steer: self.held_steers.append((agent, *steer))
        elif move in ("refuse_steer", "accept_steer") and self.held_steers:
            self.settle_steer(*self.held_steers.pop(0), accepted=move == "accept_steer")
        elif move == "ask" and agent and agent.is_in_turn:
            self.ask(agent, name)
        elif move in ("say", "answer", "fail") and agent and agent.is_in_turn:
            failed = ev.Failed(Failure(Reason.UNKNOWN, "no"))
            said, ended = ev.Said(name), ev.TurnEnded()
            agent.emit(*{"say": [said], "answer": [said, ended], "fail": [failed, ended]}[move])

    def ask(self, agent, command):
        """As real CLIs do, each process numbers its requests from the start."""
        commands = vars(agent).setdefault("commands", [])
        commands.append(command)
        agent.answer = lambda number, *_: self.allowed_in_cli.append(commands[int(number) - 1])
        agent.emit(ev.ApprovalRequested(str(len(commands)), "Bash", command))

    def settle_steer(self, agent, message_id, text, *, accepted):
        if accepted and agent.is_in_turn and agent.process.exit is None:
            agent.received.append(text)
            agent.emit(ev.Steered(message_id, ev.Steer.SEEN))
        else:
            agent.emit(ev.Steered(message_id, ev.Steer.REFUSED))

    async def allow(self, run, approval):
        try:
            await self.w.services.approver.answer(run, approval.request_id, True)
        except RequestError:
            return
        self.allowed_by_manager.append(approval.detail)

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
        numbers = [int(n) for n in re.findall(r"<(\d+)>", received)]
        in_first_run = [n for n in numbers if game.accepted.get(f"<{n}>") == game.runs[0]]
        assert in_first_run == sorted(in_first_run)
        named = {approval.request_id: approval.detail for approval in game.seen_approvals}
        assert all(named[seen.request_id] == seen.detail for seen in game.seen_approvals)
        assert len(game.allowed_by_manager) <= 1
        assert game.allowed_in_cli in ([], game.allowed_by_manager)
        for name, run in game.accepted.items():
            # A resumed run's message is its prompt, whose fate is the run's own status.
            was_told = name in " ".join(results[run].warnings) or (
                run != game.runs[0] and results[run].error
            )
            assert received.count(name) == 1 or (name not in received and was_told)


@settings(max_examples=400)
@example(Abilities(), 0, [("send", 1), ("answer", 0), ("exit", 0)])
@example(Abilities(), 0, [("tick", 3), ("send", 2), ("interrupt", 6), ("answer", 6)])
@example(
    Abilities(),
    0,
    [("tick", 3), ("ask", 3), ("look", 1), ("interrupt", 6), ("ask", 3), ("look", 1), ("allow", 1)],
)
@given(abilities, st.sampled_from([0, 30]), plays)
def test_one_result_no_process_and_each_message_delivered_once_or_reported(able, warm, moves):
    anyio.run(check, able, warm, moves)
