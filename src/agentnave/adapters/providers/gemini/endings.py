"""Every way in which Gemini CLI ends a turn.

It never passes on the model's finish reason, and it gives `end_turn` after a reply that it found
invalid. The only name for such a fault is in the notice of a retry.
"""

from agentnave.adapters.providers.channels.acp import endings as acp
from agentnave.adapters.providers.common.endings import (
    CONTENT_FILTER,
    STREAM_DROPPED,
    Endings,
)
from agentnave.domain.events import Warned
from agentnave.domain.failure import Failure, Reason

STOP_REASONS: Endings = {
    **acp.STOP_REASONS,
    "max_tokens": Failure(
        Reason.LIMIT_REACHED,
        "The next request would overflow the model's context window.",
        hint="Start anew without session_id, and with a shorter prompt or a narrower task.",
    ),
    "max_turn_requests": Failure(
        Reason.LIMIT_REACHED,
        "Gemini CLI found the model in a loop, or reached the user's maxSessionTurns.",
    ),
}

EMPTY_REPLY = Failure(Reason.EMPTY_ANSWER, "The model's reply had no text.")
INVALID_CALL = Failure(Reason.EMPTY_ANSWER, "The model's reply ended in an invalid tool call.")
INVALID_REPLIES = {
    "NO_FINISH_REASON": STREAM_DROPPED,
    "NO_RESPONSE_TEXT": EMPTY_REPLY,
    "THINKING_ONLY_RESPONSE": EMPTY_REPLY,
    "MALFORMED_FUNCTION_CALL": INVALID_CALL,
    "UNEXPECTED_TOOL_CALL": INVALID_CALL,
    "MAX_TOKENS_EXCEEDED": Failure(
        Reason.LIMIT_REACHED, "The model reached its output limit before it wrote any text."
    ),
    "SAFETY_BLOCKED": CONTENT_FILTER,
    "RECITATION_BLOCKED": CONTENT_FILTER,
    "OTHER_BLOCKED": CONTENT_FILTER,
}

NO_REPLY = Failure(
    Reason.EMPTY_ANSWER,
    "The turn ended with no reply from the model. Gemini CLI does not say why; it does this "
    "when a BeforeAgent or BeforeModel hook rejects the prompt.",
    hint="Reword the prompt, or ask the user to check those hooks in Gemini CLI's settings.",
)

MAY_END_IN_INVALID_CALL = Warned(
    "The model made several invalid tool calls in a row, and its last may have been one too. "
    "Check that the work is complete."
)
MAY_BE_AT_OUTPUT_LIMIT = Warned(
    "The model wrote enough to reach its output limit, which Gemini CLI would not report. "
    "Check that output is complete."
)
