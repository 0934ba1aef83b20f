"""How much one run may spend."""

import math
import sys
from dataclasses import dataclass, fields

from agentnave.domain.errors import InvalidRequest
from agentnave.domain.usage import Usage


@dataclass(frozen=True, slots=True)
class Budget:
    """None sets no limit."""

    tool_calls: int | None = None
    tokens: int | None = None
    """Input, cached input and output together."""
    cost_usd: float | None = None

    @property
    def limits(self) -> dict[str, float]:
        given = ((figure.name, getattr(self, figure.name)) for figure in fields(self))
        return {name: limit for name, limit in given if limit is not None}

    def check(self, provider: str, counted: frozenset[str]) -> None:
        """`counted` names the figures that the provider reports while a turn is running."""
        for name, limit in self.limits.items():
            is_whole = name == "cost_usd" or type(limit) is int
            if not (type(limit) in (int, float) and is_whole and 0 <= limit < math.inf):
                kind = "number" if name == "cost_usd" else "whole number"
                raise InvalidRequest(f"budget.{name} must be a {kind}, 0 or more")
            if limit > sys.float_info.max:
                raise InvalidRequest(f"budget.{name} is too large; omit it to set no limit")
            if name not in counted:
                raise InvalidRequest(
                    f"{provider} does not report {name} in time to stop a run; "
                    f"in budget, use {' or '.join(sorted(counted)) or 'nothing'}, "
                    "or else set timeout_seconds"
                )

    def excess(self, tool_calls: int, usage: Usage, unknowable: frozenset[str]) -> str | None:
        """Says which limit is passed. `unknowable` names the figures that the CLI leaves out."""
        tokens = (usage.input_tokens, usage.cached_input_tokens, usage.output_tokens)
        spent = {
            "tool_calls": (tool_calls, False),
            "tokens": (sum(filter(None, tokens)), "output_tokens" in unknowable),
            "cost_usd": (usage.total_cost_usd or 0, "total_cost_usd" in unknowable),
        }
        for name, limit in self.limits.items():
            figure, is_unknown = spent[name]
            if figure > limit:
                return f"It reached {figure:.10g}, past budget.{name} ({limit:.10g})."
            if is_unknown:
                return f"budget.{name} cannot be kept: the CLI does not report all that is spent."
        return None
