"""The messages of one invocation. Each reaches the CLI once, or is reported as undelivered."""

from collections import deque
from dataclasses import dataclass
from enum import StrEnum

from agentnave.domain import limits
from agentnave.domain.errors import RequestError
from agentnave.domain.events import Steer, Steered
from agentnave.domain.text import one_line


class Delivery(StrEnum):
    STEERED = "steered"
    QUEUED = "queued"
    INTERRUPTED = "interrupted"
    RESUMED = "resumed"


@dataclass(slots=True, eq=False)
class Message:
    text: str
    model: str | None = None
    delivery: Delivery | None = None
    """None while the CLI has yet to say what it does with an offered message."""


class Inbox:
    def __init__(self, prompt: str) -> None:
        self._prompt = Message(prompt)
        self._waiting = deque([self._prompt])
        self._offered: dict[str, Message] = {}
        self._taken: Message | None = None

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def next_model(self) -> str | None:
        return self._waiting[0].model if self._waiting else None

    def take_next_model(self) -> str | None:
        model, self._waiting[0].model = self.next_model, None
        return model

    def take(self) -> Message:
        self._taken = self._waiting.popleft()
        return self._taken

    def put_back(self, message: Message) -> None:
        """The CLI was gone before it read `message`, or anything offered after it."""
        for message_id in list(self._offered):
            self.settle(Steered(message_id, Steer.REFUSED))
        self._waiting.appendleft(message)
        self._taken = None

    def queue(self, message: Message) -> None:
        self._check_room()
        message.delivery = Delivery.QUEUED
        self._waiting.append(message)

    def put_first(self, message: Message) -> None:
        self._check_room()
        message.delivery = Delivery.INTERRUPTED
        if self._waiting and self._waiting[0] is self._prompt:
            # The task has not been sent yet, and the message would make no sense without it.
            message.text = f"{self._waiting.popleft().text}\n\n{message.text}"
            self._prompt = message
        self._waiting.appendleft(message)

    def offer(self, message_id: str, message: Message) -> None:
        self._check_room()
        self._offered[message_id] = message

    def settle(self, event: Steered) -> None:
        if (message := self._offered.get(event.message_id)) is None:
            return
        if event.outcome in (Steer.REFUSED, Steer.SEEN):
            del self._offered[event.message_id]
        if event.outcome is Steer.REFUSED:
            self._waiting.append(message)
        if event.outcome in (Steer.REFUSED, Steer.FOLLOWS):
            message.delivery = Delivery.QUEUED
        elif message.delivery is None:
            message.delivery = Delivery.STEERED

    def end_turn(self, *, answered: bool, model_was_active: bool) -> list[str]:
        """Warnings for the messages that the turn may have dropped.

        `stirred` is whether the model did anything, which shows that it had the turn's own message.
        """
        doubtful = [sent for sent in self._offered.values() if not (answered and sent.delivery)]
        if self._taken and self._taken.delivery and not (answered or model_was_active):
            doubtful.insert(0, self._taken)
        self._offered, self._taken = {}, None
        return [
            f"The turn ended early, so this message may not have reached the model: {_quote(sent)}"
            for sent in doubtful
        ]

    def close(self) -> list[str]:
        """Warnings for the messages whose turn never came."""
        waiting, self._waiting = self._waiting, deque[Message]()
        return [
            f"This message was not delivered; send it again if it matters: {_quote(message)}"
            for message in waiting
            if message.delivery
        ]

    def _check_room(self) -> None:
        if len(self._waiting) + len(self._offered) >= limits.QUEUED_MESSAGES:
            raise RequestError(
                f"The message was not delivered: {limits.QUEUED_MESSAGES} are already waiting. "
                "Call wait_agent, then retry."
            )


def _quote(message: Message) -> str:
    return f'"{one_line(message.text, 200)}"'
