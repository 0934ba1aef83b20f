"""Tells a turn's answer from the model's narration, without losing a finished answer."""

from agentnave.domain import limits

# Narration is a sentence or two. A message of this length may be an answer in its own right.
_SUBSTANTIAL_CHARS = 200


class TurnText:
    """The model's text in one turn, in bounded memory.

    The answer is the last message, after any answers that the CLI went on from. Of the other
    messages only the longest is kept, in case it was the real answer.
    """

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._held: list[str] = []
        self._held_length = 0
        self._longest_replaced = ""
        self._starts_again = False
        self.is_open = False
        """Nothing, such as a tool call, has come after the last message."""

    def add(self, text: str, continues: bool) -> None:
        if self._starts_again or not (continues and self.is_open):
            if self._length > len(self._longest_replaced):
                self._longest_replaced = self.last_message
            self._parts, self._length = [text], len(text)
            self.is_open, self._starts_again = True, False
        elif self._length <= limits.ANSWER_BYTES:
            self._parts.append(text)
            self._length += len(text)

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

    def overshadowed_by(self, output: str) -> str | None:
        """A long message that came before a tool call and a shorter `output`.

        A model may write its whole review, then save a note, and end with "Done."
        """
        longest = max(self._longest_replaced, self.last_message, key=len).strip()
        is_substantial = len(longest) >= _SUBSTANTIAL_CHARS and len(longest) > len(output)
        return longest if is_substantial else None

    def _last_part(self, reported: str | None) -> str:
        if reported is None:
            return self.last_message if self.is_open else ""
        return reported
