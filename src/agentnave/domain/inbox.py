"""The messages of one invocation.

Each message reaches the CLI at most once and in the order in which it was sent. One that cannot
is reported in a warning. So when a later message has gone ahead, as an interrupt does, the
earlier ones that still wait are dropped: "stop" must not be followed by what it was to stop.
"""

from bisect import insort
from dataclasses import dataclass
from enum import StrEnum
from itertools import count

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
    """None for the run's prompt, and for an offered message until the CLI says what it does."""
    number: int = 0
    """Its place in the order of sending."""


class Inbox:
    def __init__(self, prompt: str) -> None:
        self._prompt = Message(prompt)
        self._numbers = count(1)
        self._waiting = [self._prompt]
        self._offered: dict[str, Message] = {}
        """The messages given to the running turn that the model is not known to have seen."""
        self._taken: Message | None = None
        """The message that began the running turn."""
        self._furthest = 0
        """The number of the latest message that went ahead. No earlier one may follow it."""
        self._warnings: list[str] = []

    @property
    def waiting(self) -> tuple[Message, ...]:
        """The messages that are each due a turn of their own, oldest first."""
        return tuple(self._waiting)

    @property
    def next_model(self) -> str | None:
        return self._waiting[0].model if self._waiting else None

    def take_next_model(self) -> str | None:
        model, self._waiting[0].model = self.next_model, None
        return model

    def take(self) -> Message:
        self._taken = self._waiting.pop(0)
        return self._taken

    def put_back(self, message: Message) -> None:
        """Undoes `take`, for a CLI that was gone before it read anything of this turn."""
        for message_id in list(self._offered):
            self.settle(Steered(message_id, Steer.REFUSED))
        self._waiting.insert(0, message)
        self._taken = None
        self._drop_overtaken()

    def queue(self, message: Message) -> None:
        self._admit(message)
        message.delivery = Delivery.QUEUED
        self._waiting.append(message)

    def put_first(self, message: Message) -> None:
        """Makes the message of an interrupt the next one. It replaces those that still wait."""
        message.number = self._furthest = next(self._numbers)
        message.delivery = Delivery.INTERRUPTED
        self._waiting.append(message)
        self._drop_overtaken()

    def offer(self, message_id: str, message: Message) -> None:
        """Notes a message that is given to the running turn. `settle` hears what became of it."""
        self._admit(message)
        self._offered[message_id] = message

    def settle(self, event: Steered) -> None:
        if (message := self._offered.get(event.message_id)) is None:
            return
        if event.outcome in (Steer.REFUSED, Steer.SEEN):
            del self._offered[event.message_id]
        if event.outcome is Steer.REFUSED:
            insort(self._waiting, message, key=lambda waiting: waiting.number)
        elif event.outcome is Steer.SEEN:
            self._furthest = max(self._furthest, message.number)
        if event.outcome in (Steer.REFUSED, Steer.FOLLOWS):
            message.delivery = Delivery.QUEUED
        elif message.delivery is None:
            message.delivery = Delivery.STEERED

    def end_turn(self, *, answered: bool, model_was_active: bool) -> None:
        """Warns of the messages that the turn may have lost.

        A model that did anything at all must have had the message that began the turn.
        """
        offered = self._offered.values()
        unsure = [message for message in offered if not (answered and message.delivery)]
        if self._taken and self._taken.delivery and not (answered or model_was_active):
            unsure.insert(0, self._taken)
        for message in unsure:
            self._warn(
                "The turn ended early, so this message may not have reached the model", message
            )
        self._furthest = max([self._furthest, *(message.number for message in offered)])
        self._offered, self._taken = {}, None
        self._drop_overtaken()

    def close(self) -> None:
        """Warns of the messages whose turn never came."""
        for message in self._waiting:
            if message.delivery:
                self._warn("This message was not delivered; send it again if it matters", message)
        self._waiting = []

    def take_warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def _drop_overtaken(self) -> None:
        overtaken = [message for message in self._waiting if message.number < self._furthest]
        del self._waiting[: len(overtaken)]
        for message in overtaken:
            if message is self._prompt and self._waiting:
                # The task has not been sent yet, and a later message makes no sense without it.
                self._prompt = self._waiting[0]
                self._prompt.text = f"{message.text}\n\n{self._prompt.text}"
            else:
                self._warn("This message was not delivered, as a later one went ahead", message)

    def _admit(self, message: Message) -> None:
        queued = sum(message.delivery is not None for message in self._waiting)
        if queued + len(self._offered) >= limits.QUEUED_MESSAGES:
            raise RequestError(
                f"The message was not delivered: {limits.QUEUED_MESSAGES} are already waiting. "
                "Call wait_agent, then retry."
            )
        message.number = next(self._numbers)

    def _warn(self, problem: str, message: Message) -> None:
        self._warnings.append(f'{problem}: "{one_line(message.text, 200)}"')
