"""Named mailboxes that all servers on one journal share, for the `team` toolset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class MailPosition:
    """A place in a mailbox: a number of characters into the first message that has this id or a
    later one.
    """

    message_id: int
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Mail:
    """A message, or a part of one that is too long for one reply."""

    id: int
    sender: str | None
    posted_at: float
    text: str
    offset: int = 0
    continues: bool = False

    @property
    def end(self) -> MailPosition:
        if self.continues:
            return MailPosition(self.id, self.offset + len(self.text))
        return MailPosition(self.id + 1)


@dataclass(frozen=True, slots=True)
class MailPage:
    messages: Sequence[Mail]
    next: MailPosition
    unread: int


@dataclass(frozen=True, slots=True)
class MailboxCount:
    name: str
    unread: int
    total: int


Fit = Callable[[Sequence[Mail]], Sequence[Mail]]
"""Picks the leading messages that fit a reply; it may cut the last one short."""


class Mailboxes(Protocol):
    """Shared by every server on the journal. Each method may raise `StoreError`."""

    async def post(self, mailbox: str, sender: str | None, text: str, at: float) -> tuple[int, int]:
        """The message's id and the mailbox's unread count, once the message is durable."""
        ...

    async def take(
        self, mailbox: str, start: MailPosition | None, limit: int, fit: Fit
    ) -> MailPage:
        """Messages from `start`, or else the unread ones, oldest first.

        What `fit` picks is marked as read in the same step, so no two readers get the same
        unread message.
        """
        ...

    async def wait(self, mailbox: str | None, start: MailPosition | None) -> None:
        """Return once `take` would find something; without a mailbox, in any of them."""
        ...

    async def counts(self) -> Sequence[MailboxCount]:
        """Those with the most unread messages come first."""
        ...
