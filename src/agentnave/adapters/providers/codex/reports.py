"""What Codex says of tokens, limits, the account and its version, in the domain's terms."""

import re

from agentnave.adapters.providers.common.wire import (
    JsonObject,
    amount_at,
    count_at,
    text_at,
    value_at,
)
from agentnave.domain.events import Spent
from agentnave.domain.usage import TOKEN_FIGURES, Usage

_ACCOUNTS = {"apiKey": "API key", "chatgpt": "ChatGPT sign-in"}
_VERSION_IN_USER_AGENT = re.compile(r"[^/]*/(\d\S{0,40})")
_MOST_THREADS = 256


def version_in(greeting: object) -> str | None:
    found = _VERSION_IN_USER_AGENT.match(text_at(greeting, "userAgent"))
    return found[1] if found else None


def reset_time(rate_limits: JsonObject) -> float | None:
    """When the last of the used-up windows opens again."""
    windows = (rate_limits.get("primary"), rate_limits.get("secondary"))
    used_up = (window for window in windows if (amount_at(window, "usedPercent") or 0) >= 100)
    return max((amount_at(window, "resetsAt") or 0 for window in used_up), default=0) or None


def account_kind(reply: object) -> str | None:
    kind = text_at(reply, "account", "type")
    return _ACCOUNTS.get(kind, kind) or None


class TokenMeter:
    """Counts each model request once, those of Codex's own sub-agents included.

    Codex repeats its last report when it resumes a thread, compacts it or learns of a rate limit.
    A repeat leaves the thread's total as it was.
    """

    def __init__(self) -> None:
        self._totals: dict[str, object] = {}

    def read(self, report: JsonObject, *, is_in_turn: bool) -> Spent | None:
        thread, total = text_at(report, "threadId"), value_at(report, "tokenUsage", "total")
        before, self._totals[thread] = self._totals.pop(thread, None), total
        if len(self._totals) > _MOST_THREADS:
            del self._totals[next(iter(self._totals))]  # the one that has been silent longest
        if total == before or not is_in_turn:
            return None
        last = value_at(report, "tokenUsage", "last")
        sent, cached = count_at(last, "inputTokens"), count_at(last, "cachedInputTokens")
        written = count_at(last, "outputTokens")
        if sent is None or cached is None or written is None or cached > sent:
            return Spent(Usage(), TOKEN_FIGURES)
        if not (sent or written):
            return None
        return Spent(
            Usage(input_tokens=sent - cached, cached_input_tokens=cached, output_tokens=written)
        )
