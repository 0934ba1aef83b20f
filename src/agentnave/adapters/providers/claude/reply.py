"""Puts the model's answer together when Claude Code asks for it in several requests.

A `result` holds only the last block of text. Before that, the CLI may have had the model resume a
reply that was cut off, or go on after a finished one. It says why in a note in the user's name.
"""

from collections.abc import Callable

from agentnave.adapters.providers.common.endings import CONTENT_FILTER, STREAM_DROPPED, TOKEN_LIMIT
from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.failure import Failure

_NOTES_OF_A_CUT = {
    "Output token limit hit": TOKEN_LIMIT,
    "Your response above was cut off": STREAM_DROPPED,
}
_NOTE_OF_A_FILTER = "Your response above was stopped by a safety classifier"
_NOTE_OF_NO_TEXT = "[Your previous response had no visible output"
_NOTES_OF_A_BAD_CALL = ("The previous response failed to produce", "Your tool call was malformed")
_WENT_ON = "A content filter stopped one of the model's replies, and the model went on without it."


class ClaudeReply:
    """The text since the last tool call."""

    def __init__(self, emit: Callable[[ev.Event], None]) -> None:
        self._emit = emit
        self._parts: list[str] = []
        self._length = 0
        self._message_id = ""
        self._cut: Failure | None = None
        """Why the text is unfinished, until the rest begins."""
        self._was_cut = False
        self._was_filtered = False

    @property
    def failure(self) -> Failure | None:
        """What is wrong with the answer, if the turn ends now."""
        return CONTENT_FILTER if self._was_filtered else self._cut

    def add(self, text: str, message_id: str, *, may_be_the_rest: bool) -> None:
        """`may_be_the_rest` says whether another message, with no note before it, goes on from this
        text. Old versions write no note of a token limit."""
        is_same = bool(message_id) and message_id == self._message_id
        is_rest = self._cut or (message_id and self._message_id and may_be_the_rest)
        continues = bool(self._parts and (is_same or is_rest))
        if continues:
            self._was_cut |= not is_same
        elif self._parts or self._was_cut:
            self.discard()
        self._message_id, self._cut = message_id, None
        if self._length <= limits.ANSWER_BYTES:
            self._parts.append(text)
            self._length += len(text)
        self._emit(ev.Said(text, continues))

    def on_note(self, note: str) -> None:
        """Any note that is not known to mean something else follows a finished answer."""
        if cut := next((why for start, why in _NOTES_OF_A_CUT.items() if start in note[:80]), None):
            self._cut = cut
        elif note.startswith(_NOTE_OF_NO_TEXT):
            self._cut = self._cut or (TOKEN_LIMIT if self._parts else None)
        elif note.startswith(_NOTES_OF_A_BAD_CALL):
            self.discard()
        elif note.startswith(_NOTE_OF_A_FILTER):
            self._was_filtered = True
            self._hold()
        elif not self._cut:  # a compaction's summary may come between the two parts
            self._hold()

    def on_tool_use(self) -> None:
        """The text so far was narration, unless it was long enough to be cut off."""
        if self._was_filtered:
            self._was_filtered = False
            self._emit(ev.Warned(_WENT_ON))
        if self._cut or self._was_cut:
            self._hold()
        elif self._parts or self._message_id:
            self.discard()

    def expect_a_repeat(self) -> None:
        """The next message replaces this text, unless a note asks for the rest."""
        self._message_id = ""

    def whole(self, last_block: str) -> str:
        """The answer that ends with the text which the CLI reported."""
        joined, ending = "".join(self._parts), last_block.strip()
        is_its_end = self._length > limits.ANSWER_BYTES or joined.rstrip().endswith(ending)
        return joined if self._parts[1:] and ending and is_its_end else last_block

    def discard(self) -> None:
        self._parts, self._length, self._message_id = [], 0, ""
        self._cut, self._was_cut = None, False

    def _hold(self) -> None:
        if self._parts:
            self._emit(ev.AnswerHeld("".join(self._parts)))
        self.discard()
