"""Named mailboxes. A message is data: only a reader who asks for it ever sees it."""

from collections.abc import Sequence

from agentnave.application.ports.clock import Clock, move_on_after
from agentnave.application.ports.mailboxes import (
    Fit,
    MailboxCount,
    Mailboxes,
    MailPage,
    MailPosition,
)
from agentnave.domain import limits
from agentnave.domain.errors import InvalidRequest, RequestError
from agentnave.domain.redaction import Redactor


class MailboxService:
    def __init__(self, mailboxes: Mailboxes | None, redactor: Redactor, clock: Clock) -> None:
        self._configured = mailboxes
        self._redactor = redactor
        self._clock = clock

    async def post(self, mailbox: str, sender: str | None, text: str) -> tuple[int, int]:
        """The message's id, and how many are unread in that mailbox."""
        if not text.strip():
            raise InvalidRequest("message must not be blank")
        if len(text) > limits.MESSAGE_CHARS:
            raise InvalidRequest(
                f"message is over {limits.MESSAGE_CHARS} characters; put it in a file and post "
                "the path"
            )
        return await self._mailboxes.post(
            _name("mailbox", mailbox).lower(),
            sender and _name("sender", sender),
            self._redactor.mask_known(text),
            self._clock.wall(),
        )

    async def read(
        self, mailbox: str, start: MailPosition | None, limit: int, seconds: float, fit: Fit
    ) -> MailPage:
        name = _name("mailbox", mailbox).lower()
        delivery = await self._mailboxes.take(name, start, limit, fit)
        deadline = self._clock.now() + seconds
        # Another reader may take what woke this one, so it can need several tries.
        while not delivery.messages and (left := deadline - self._clock.now()) > 0:
            with move_on_after(self._clock, left):
                await self._mailboxes.wait(name, start)
            delivery = await self._mailboxes.take(name, start, limit, fit)
        return delivery

    async def counts(self, seconds: float) -> Sequence[MailboxCount]:
        """Waits that long for any mailbox to have an unread message."""
        if seconds > 0:
            with move_on_after(self._clock, seconds):
                await self._mailboxes.wait(None, None)
        return await self._mailboxes.counts()

    @property
    def _mailboxes(self) -> Mailboxes:
        if self._configured is None:
            raise RequestError(
                "Mailboxes live in the journal, which is off. Ask the user to set "
                "AGENTNAVE_STATE_DIR, to the same directory for every agent."
            )
        return self._configured


def _name(what: str, given: str) -> str:
    name = given.strip()
    if not (0 < len(name) <= limits.LABEL_CHARS and name.isprintable()):
        raise InvalidRequest(f"{what} must be one line of 1 to {limits.LABEL_CHARS} characters")
    return name
