"""Reads opencode's figures and tool errors, which are the same headless and in its TUI."""

from agentnave.adapters.providers.common.wire import JsonObject, amount_at, count_at
from agentnave.domain.access import Access
from agentnave.domain.events import Spent
from agentnave.domain.usage import TOKEN_FIGURES, Usage

RULE_DENIAL = "The user has specified a rule"
_REMOVED = "Model tried to call unavailable tool"
# A call to any other missing tool is a slip of the model's, which no access level would cure.
_REMOVABLE = ("bash", "edit", "write", "apply_patch", "task", "webfetch", "websearch")


def was_removed(tool: str, error: str, access: Access) -> bool:
    """Whether a call failed because the access level has taken its tool away."""
    return _REMOVED in error[:200] and tool in _REMOVABLE and access is not Access.FULL


def spent_in(step: JsonObject, *, is_ours: bool) -> Spent:
    def tokens(*path: str) -> int:
        return count_at(step, "tokens", *path) or 0

    usage = Usage(
        num_turns=1 if is_ours else None,
        total_cost_usd=amount_at(step, "cost") or None,  # zero is a model with no prices
        input_tokens=tokens("input") + tokens("cache", "write"),
        cached_input_tokens=tokens("cache", "read"),
        output_tokens=tokens("output") + tokens("reasoning"),
    )
    gaps: set[str] = set() if usage.total_cost_usd else {"total_cost_usd"}
    if not (usage.input_tokens or usage.cached_input_tokens):
        gaps |= TOKEN_FIGURES  # the model's API gave no counts
    return Spent(usage.without(gaps), frozenset(gaps))
