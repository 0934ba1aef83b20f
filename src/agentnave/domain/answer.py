"""Tells a turn's answer from the model's narration, without losing a finished answer."""

from agentnave.domain import limits

# Narration is a sentence or two. A message of this length may be an answer in its own right.
_SUBSTANTIAL_CHARS = 200
# So may a single sentence, if all that follows it is a word or two such as "Done."
_SENTENCE_CHARS, _REMARK_CHARS = 40, 20
_MOST_KEPT = 5


class TurnText:
    """The model's text in one turn, in bounded memory.

    The answer is the last message, after any answers that the CLI went on from. Of the other
    messages only the few longest are kept, in case one was the real answer.
    """

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._held: list[str] = []
        self._held_length = 0
        self._replaced: list[str] = []
        self._length_to_beat = _SENTENCE_CHARS - 1
        self._starts_again = False
        self.is_open = False
        """Nothing, such as a tool call, has come after the last message."""

    def add(self, text: str, continues: bool) -> None:
        if self._starts_again or not (continues and self.is_open):
            if self._length > self._length_to_beat:
                self._keep(self.last_message)
            self._parts, self._length = [text], len(text)
            self.is_open, self._starts_again = True, False
        elif self._length <= limits.ANSWER_BYTES:
            self._parts.append(text)
            self._length += len(text)

    def _keep(self, message: str) -> None:
        self._replaced.append(message)
        if len(self._replaced) > _MOST_KEPT:
            self._replaced.remove(min(self._replaced, key=len))
            self._length_to_beat = min(map(len, self._replaced))

    def start_again(self) -> None:
        """The model request is repeated, so the next text is no sequel to the open message."""
        self._starts_again = True

    def hold(self, answer: str | None) -> None:
        """Keeps a finished answer that the CLI goes on from. None means the open message."""
        answer, self.is_open = self._last_part(answer), False
        if not answer:
            return  # the last message may be all that the model has said
        if self._held[-1:] != [answer] and self._held_length <= limits.ANSWER_BYTES:
            self._held.append(answer)
            self._held_length += len(answer)
        self._parts, self._length = [], 0

    @property
    def last_message(self) -> str:
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0] if self._parts else ""

    @property
    def so_far(self) -> str:
        return self.answer(self.last_message)

    def answer(self, reported: str | None) -> str:
        """`reported` is the last answer as the CLI gave it. None means the open message."""
        return "\n\n".join(self.answers(reported))

    def answers(self, reported: str | None) -> list[str]:
        """The parts of `answer`, oldest first."""
        last = self._last_part(reported)
        return self._held + ([last] if last and self._held[-1:] != [last] else [])

    def overshadowed_by(self, output: str) -> list[str]:
        """The long messages that came before a tool call and a shorter `output`, oldest first.

        A model may write its whole review, then save a note, and end with "Done."
        """
        least = _SENTENCE_CHARS if len(output) <= _REMARK_CHARS else _SUBSTANTIAL_CHARS
        messages = dict.fromkeys(text.strip() for text in (*self._replaced, self.last_message))
        return [text for text in messages if len(text) >= max(least, len(output) + 1)]

    def _last_part(self, reported: str | None) -> str:
        if reported is None:
            return self.last_message if self.is_open else ""
        return reported
