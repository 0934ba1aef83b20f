"""A pretend CLI for a `FakeDriver` to talk to. It records what it is sent."""

import json
import uuid
from collections.abc import Callable

from agentnave.adapters.fake.driver import event_line
from agentnave.adapters.fake.launcher import FakeProcess
from agentnave.domain import events as ev
from agentnave.domain.access import Access

Script = Callable[["FakeAgent", str], None]
"""Called with each turn's text. Until the agent replies, its run stays running."""


def echo(agent: "FakeAgent", text: str) -> None:
    agent.reply(text)


class FakeAgent:
    def __init__(self, process: FakeProcess, script: Script = echo) -> None:
        resumed, model, access = json.loads(str(process.spec.args[0]))
        self.process = process
        self.provider = process.program.provider
        self.session_id: str = resumed or str(uuid.uuid4())
        self.model: str | None = model
        self.access = Access(access)
        self.received: list[str] = []
        """The text of every turn, and of every message that joined one."""
        self.approvals: dict[str, bool] = {}
        self.is_in_turn = False
        self._script = script
        process.on_input = self._on_input

    def emit(self, *events: ev.Event) -> None:
        if any(isinstance(event, ev.TurnEnded) for event in events):
            self.is_in_turn = False
        self.process.print(b"".join(map(event_line, events)))

    def reply(self, answer: str) -> None:
        self.emit(ev.Said(answer), ev.TurnEnded())

    def begin_turn(self, text: str, model: str | None) -> None:
        self.received.append(text)
        self.model, self.is_in_turn = model or self.model, True
        self.emit(ev.SessionOpened(self.session_id), ev.Described(model=self.model))
        self._script(self, text)

    def steer(self, message_id: str, text: str) -> None:
        if self.is_in_turn:
            self.received.append(text)
        self.emit(ev.Steered(message_id, ev.Steer.JOINS if self.is_in_turn else ev.Steer.REFUSED))

    def interrupt(self) -> None:
        if self.is_in_turn:
            self.emit(ev.TurnEnded(interrupted=True))

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        self.approvals[request_id] = allow

    def _on_input(self, data: bytes) -> None:
        for line in data.splitlines():
            order = json.loads(line)
            getattr(self, order["control"])(*order["with"])
