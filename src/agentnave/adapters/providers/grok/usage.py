"""What grok says that it has spent."""

from agentnave.adapters.providers.common.wire import JsonObject, count_at
from agentnave.domain.events import Spent
from agentnave.domain.usage import TOKEN_FIGURES, Usage

UNKNOWN_COST = Spent(Usage(), frozenset({"total_cost_usd"}))

_TICKS_IN_A_DOLLAR = 10**10


def spent_on_request(usage: JsonObject, *, is_ours: bool) -> Spent:
    """One model request. The turn's own total is missing on failure, and omits subagents."""
    read, written = count_at(usage, "input_tokens"), count_at(usage, "output_tokens")
    turns = 1 if is_ours else None
    if read is None or written is None:
        return Spent(Usage(num_turns=turns), TOKEN_FIGURES)
    read += count_at(usage, "cache_creation_input_tokens") or 0
    cached = count_at(usage, "cache_read_input_tokens") or 0
    return Spent(Usage(turns, None, read, cached, written))


def cost_of_turn(usage: JsonObject) -> Spent:
    ticks = count_at(usage, "costUsdTicks")
    if not ticks or usage.get("costIsPartial") or usage.get("usageIsIncomplete"):
        return UNKNOWN_COST
    return Spent(Usage(total_cost_usd=ticks / _TICKS_IN_A_DOLLAR))
