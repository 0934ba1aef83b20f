"""What one of CodeBuddy's turns comes to, going by its replies, its notices and its result."""

from collections.abc import Callable

from agentnave.adapters.providers.codebuddy import endings
from agentnave.adapters.providers.codebuddy.output_limit import MOST_REQUESTS, OutputLimit
from agentnave.adapters.providers.codebuddy.replies import Replies
from agentnave.adapters.providers.common.endings import TOKEN_LIMIT
from agentnave.adapters.providers.common.wire import JsonObject, text_at
from agentnave.domain.events import Event
from agentnave.domain.failure import Failure, Reason

_REST_LOST = Failure(
    Reason.LIMIT_REACHED,
    "The model reached its output limit, and the CLI lost the rest of its answer.",
    hint="Ask for the rest with send_agent.",
)
_NO_USAGE = "The model's reply came without usage, as when a stream breaks off. It may be cut off."
_AT_THE_LIMIT = "The answer is as long as one that reached the output limit. It may be cut off."


class CodeBuddyTurn:
    def __init__(self, emit: Callable[[Event], None], output_limit: OutputLimit) -> None:
        self.replies = Replies(emit)
        self.cuts = 0
        self.has_stopped = False
        """Our stop hook has fired, so the CLI will not repeat a request."""
        self._output_limit = output_limit
        self._notice: str | None = None
        """The CLI's last notice, if no reply has begun since."""
        self._notices = 0

    @property
    def has_repeated(self) -> bool:
        """Whether the CLI has asked the model again, after an error or a cut."""
        return bool(self.cuts) or self._notices > (self._notice is not None)

    @property
    def is_stuck(self) -> bool:
        """If a request that it has repeated fails too, the CLI never prints a result."""
        return self._notice is not None and self._notices > 1 and self.has_stopped

    def note_cut(self) -> None:
        self.replies.note_cut()
        self.cuts, self.has_stopped = self.cuts + 1, False

    def note_notice(self, text: str) -> None:
        self._notice, self._notices = text, self._notices + 1

    def take(self, event: JsonObject, *, is_own: bool) -> None:
        if is_own and event.get("type") == "message_start" and self._notice:
            self._notice = None
            self.replies.drop_last()
        self.replies.take(event, is_own=is_own)

    def failure_in(self, result: JsonObject) -> Failure | None:
        final, notice = self.replies.final, self._notice
        if notice and (known := endings.known_notice(notice)):
            return known
        # After a repeated request, the result is still that of the first attempt.
        has_recovered = self._notices and final and not notice
        if not has_recovered and (failure := endings.failure_of_result(result)):
            return endings.failure_of_error(notice) if notice else failure
        if not final:
            return _REST_LOST if self.cuts else None
        # After a request for the rest, a reply is printed only if the CLI adds a notice to it.
        is_cut = self.cuts >= MOST_REQUESTS and final.was_printed
        is_long = self._output_limit.may_have_cut(final.output_tokens)
        return TOKEN_LIMIT if is_cut and is_long else None

    def answer_in(self, result: JsonObject) -> str:
        # A result can overtake the reply. The stop hook fires only after one, so it is not stale.
        was_overtaken = self.has_stopped and not self.replies.final
        return text_at(result, "result") if was_overtaken else self.replies.answer

    def doubts(self) -> list[str]:
        """Warnings for an answer that did not fail."""
        final = self.replies.final
        added = [f"CodeBuddy added a notice: {self._notice}"] if self._notice else []
        if not (final and final.parts):
            return added
        if not final.output_tokens:
            return [*added, _NO_USAGE]
        is_long = self._output_limit.may_have_cut(final.output_tokens)
        return [*added, _AT_THE_LIMIT] if is_long else added
