"""Tells whether a reply was cut at the model's output limit, once CodeBuddy no longer says so.

CodeBuddy asks for the rest of a cut reply, unless it has done so twice in the last 15 items of the
session. After that, it writes a notice to its transcript alone.
"""

from collections import deque

from agentnave.adapters.providers.channels.stream_json.conversation import content_text
from agentnave.adapters.providers.common.wire import JsonObject, count_at, object_at

_ASKS_FOR_THE_REST = "Your previous response was truncated due to output length limits."
MOST_REQUESTS, _COUNTED_ITEMS = 2, 15


def asks_for_the_rest(line: JsonObject) -> bool:
    is_users = line.get("type") == "user"
    return is_users and content_text(object_at(line, "message")).startswith(_ASKS_FOR_THE_REST)


class OutputLimit:
    def __init__(self) -> None:
        self._recent_requests: deque[bool] = deque(maxlen=_COUNTED_ITEMS)
        self._last_tokens = 0
        self._limit = 0

    def note(self, line: JsonObject) -> None:
        """Takes each `user` and `assistant` line of the main model, those of a resume too."""
        self._recent_requests.append(asks_for_the_rest(line))
        if self._recent_requests[-1]:
            self._limit = self._last_tokens
        self._last_tokens = count_at(line, "message", "usage", "output_tokens") or self._last_tokens

    def may_have_cut(self, output_tokens: int) -> bool:
        """Whether a reply is as long as the last cut one, and the CLI would not have asked."""
        return sum(self._recent_requests) >= MOST_REQUESTS and output_tokens >= self._limit
