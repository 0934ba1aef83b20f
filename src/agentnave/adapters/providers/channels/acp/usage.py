"""Token counts. The protocol has one shape for them, but agents differ in what a count covers."""

from enum import Enum, auto

from agentnave.adapters.providers.common.wire import JsonObject, count_at
from agentnave.domain.events import Spent
from agentnave.domain.usage import TOKEN_FIGURES, Usage


class Covers(Enum):
    """What the `usage` in the reply to a prompt covers."""

    SESSION = auto()
    LAST_REQUEST = auto()
    UNKNOWN = auto()


def tokens_in(usage: JsonObject) -> Usage | None:
    """None unless the counts are there and agree. The total shows what the input includes."""
    read, written = count_at(usage, "inputTokens"), count_at(usage, "outputTokens")
    if read is None or written is None or not read + written:
        return None
    cached, stored = count_at(usage, "cachedReadTokens"), count_at(usage, "cachedWriteTokens") or 0
    thought, total = count_at(usage, "thoughtTokens") or 0, count_at(usage, "totalTokens")
    if total is None and not (cached or stored or thought):
        total = read + written
    fitting = {
        Usage(None, None, uncached, cached, output)
        for uncached in (read - (cached or 0), read + stored)
        for output in (written, written + thought)
        if uncached >= 0 and uncached + (cached or 0) + output == total
    }
    return fitting.pop() if len(fitting) == 1 else None


def spent(usage: Usage | None) -> Spent:
    """A figure that is missing becomes a gap, so that no sum leaves a part out."""
    usage = usage or Usage()
    return Spent(usage, TOKEN_FIGURES - usage.known().keys())


class TurnMeter:
    """Finds each turn's own tokens in the replies to one session's prompts."""

    def __init__(self, covers: Covers, *, resumed: bool) -> None:
        self._covers = covers
        self._before = None if resumed else Usage()
        """The last counts. None if unknown, as after a resume."""

    def share_of(self, usage: JsonObject, *, used_tools: bool) -> Usage | None:
        """The turn's tokens, or None if they cannot be known. It changes nothing."""
        now, before = tokens_in(usage), self._before
        if now is None:
            return None
        if self._covers is Covers.SESSION:
            if before is None:
                return None
            earlier = before.known()
            growth = {name: count - earlier.get(name, 0) for name, count in now.known().items()}
            return Usage(**growth) if min(growth.values()) >= 0 else None
        # In a new session's first request, every way of counting gives the same figures.
        is_plain = self._covers is Covers.LAST_REQUEST or before == Usage()
        return now if is_plain and not used_tools else None

    def close_turn(self, usage: JsonObject, *, used_tools: bool) -> Spent:
        share = self.share_of(usage, used_tools=used_tools)
        self._before = tokens_in(usage)
        return spent(share)
