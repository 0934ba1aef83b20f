"""The model's replies in one turn, pieced together from CodeBuddy's stream events.

Only those events are sure to hold the model's words and nothing else. Its `assistant` lines include
its own notices, and leave out the reply to a request that it has repeated.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from agentnave.adapters.providers.common.wire import JsonObject, count_at, text_at
from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.usage import TOKEN_FIGURES, Usage

UNREPORTED = ev.Spent(Usage(), TOKEN_FIGURES | {"num_turns"})

_REMEMBERED_REPLIES = 100


@dataclass(slots=True)
class StreamedReply:
    id: str
    parts: list[str] = field(default_factory=list[str])
    length: int = 0
    calls_tool: bool = False
    is_complete: bool = False
    output_tokens: int = 0
    was_printed: bool = False
    """An `assistant` line has repeated it."""

    @property
    def text(self) -> str:
        return "".join(self.parts)


class Replies:
    def __init__(self, emit: Callable[[ev.Event], None]) -> None:
        self._emit = emit
        self.last: StreamedReply | None = None
        self._cut_text = ""
        """What the model said before it reached its output limit."""
        self._ids: deque[str] = deque(maxlen=_REMEMBERED_REPLIES)
        self._text_hashes: deque[int] = deque(maxlen=_REMEMBERED_REPLIES)

    @property
    def final(self) -> StreamedReply | None:
        """The last reply, if a turn can end with it."""
        last = self.last
        return last if last and last.is_complete and not last.calls_tool else None

    @property
    def answer(self) -> str:
        text = self.final.text if self.final else ""
        # Asked for the rest, a model may start again.
        return text if text.startswith(self._cut_text) else self._cut_text + text

    def are_source_of(self, message_id: str, text: str) -> bool:
        """Whether an `assistant` line repeats a reply. If not, it is a notice."""
        if self.last and (message_id == self.last.id or text == self.last.text):
            self.last.was_printed = True
            return True
        return message_id in self._ids or hash(text) in self._text_hashes

    def note_cut(self) -> None:
        """The last reply reached the output limit, and the CLI asks for the rest."""
        if self.final:
            self._cut_text = self.answer[: limits.ANSWER_BYTES + 1]
        self.last = None

    def drop_last(self) -> None:
        """The last request failed, and the CLI repeats it."""
        if not (self.last and self.last.is_complete):
            self._emit(UNREPORTED)
        self.last = None

    def take(self, event: JsonObject, *, is_own: bool) -> None:
        kind = event.get("type")
        # A reply that calls a tool has its usage twice. Every reply has this one.
        is_end = kind == "message_delta" and text_at(event, "delta", "stop_reason") == "end_turn"
        if is_end:
            self._emit(_spent_in(event, is_own=is_own))
        if not is_own:
            return
        if kind == "message_start":
            self._begin(text_at(event, "message", "id"))
        elif (reply := self.last) is None or reply.is_complete:
            return
        elif is_end:
            reply.is_complete = True
            reply.output_tokens = count_at(event, "usage", "output_tokens") or 0
            self._text_hashes.append(hash(reply.text))
        elif text_at(event, "content_block", "type") == "tool_use":
            reply.calls_tool = True
            self._hold_cut_text()
        elif (text := text_at(event, "delta", "text")) and reply.length <= limits.ANSWER_BYTES:
            self._emit(ev.Said(text, continues=bool(reply.parts or self._cut_text)))
            reply.parts.append(text)
            reply.length += len(text)

    def _begin(self, message_id: str) -> None:
        if self.last and not self.last.is_complete:
            self._emit(UNREPORTED)
        elif self.final and self.final.text:
            self._emit(ev.AnswerHeld(self.answer))  # the CLI has made the model go on
            self._cut_text = ""
        self.last = StreamedReply(message_id)
        self._ids.append(message_id)

    def _hold_cut_text(self) -> None:
        if self._cut_text:
            self._emit(ev.AnswerHeld(self._cut_text))
            self._cut_text = ""


def _spent_in(event: JsonObject, *, is_own: bool) -> ev.Spent:
    whole_input = count_at(event, "usage", "input_tokens")
    if not whole_input:
        return UNREPORTED
    cached = count_at(event, "usage", "cache_read_input_tokens")
    output = count_at(event, "usage", "output_tokens")
    return ev.Spent(Usage(int(is_own), None, max(0, whole_input - (cached or 0)), cached, output))
