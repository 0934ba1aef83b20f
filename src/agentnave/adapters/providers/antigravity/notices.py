"""Errors that `agy` words as if the model had said them, in a turn that then ends well.

An answer may talk about a quota too, so a notice must have the CLI's own opening and end the turn.
"""

import re
from dataclasses import replace

from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.domain.failure import Failure, Reason

_KEPT_CHARS = 4000
_SPENT = (
    r"(?:Individual|Daily|Weekly|Monthly) quota reached|You have exhausted your (?:capacity|quota)"
    r"|Your AI credits balance is too low"
)
OPENING = (
    rf"⚠ (?:{_SPENT}|[A-Z_]{{4,}} \(code \d+\)|[Aa]gent execut(?:or error|ion terminated)"
    r"|Authentication required)"
)
_REST_OF_PARAGRAPH = r"[^\n]*(?:\n(?!```)[^\n]+)*"
_AT_THE_END = re.compile(rf"^{OPENING}{_REST_OF_PARAGRAPH}\Z", re.MULTILINE)
_LABEL = r"(?:Error: |RESOURCE_EXHAUSTED \(code 429\): )"
_UNMARKED = re.compile(rf"{_LABEL}?(?:{_SPENT})[^\n]*(?:\n(?:Resets in|Error ID)[^\n]*)*")
# The CLI sends a notice in one piece, on a line of its own. The model's text comes in any pieces.
_ONE_PIECE = re.compile(r"\n⚠ [^\n]+(?:\n[^\n]+)*\n")


class LastWords:
    """The end of the last message, unless a tool call has come since."""

    def __init__(self) -> None:
        self._text = self._last_piece = ""

    def add(self, piece: str) -> None:
        self._text = (self._text + piece)[-_KEPT_CHARS:]
        if piece.strip():
            self._last_piece = piece

    def failure(self) -> Failure | None:
        text = self._text.strip()
        found = (
            _ONE_PIECE.fullmatch(self._last_piece)
            or _AT_THE_END.search(text)
            or _UNMARKED.fullmatch(text)
        )
        if not found:
            return None
        failure = failure_from(found[0].strip().removeprefix("⚠ "))
        # Google sends spent credits with the status of a rate limit.
        if "credits are depleted" in failure.message:
            return replace(failure, reason=Reason.QUOTA_EXHAUSTED)
        return failure
