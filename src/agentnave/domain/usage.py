"""What runs cost. An unknown figure is None: never zero, and never a session's running total."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any


@dataclass(frozen=True, slots=True)
class Usage:
    num_turns: int | None = None
    total_cost_usd: float | None = None
    input_tokens: int | None = None
    """Cached tokens are excluded."""
    cached_input_tokens: int | None = None
    output_tokens: int | None = None

    def known(self) -> dict[str, Any]:
        return {name: value for name in FIGURES if (value := getattr(self, name)) is not None}

    def without(self, names: Iterable[str]) -> "Usage":
        return replace(self, **dict.fromkeys(names))

    def __add__(self, other: "Usage") -> "Usage":
        sums = self.known()
        for name, value in other.known().items():
            sums[name] = round(sums.get(name, 0) + value, 10)
        return Usage(**sums)


FIGURES = tuple(figure.name for figure in fields(Usage))
TOKEN_FIGURES = frozenset({"input_tokens", "cached_input_tokens", "output_tokens"})


@dataclass(frozen=True, slots=True)
class UsageTotals:
    usage: Usage
    incomplete: tuple[str, ...] = ()
    """The figures that some finished run did not report, whose sum is thus only a lower bound."""

    @classmethod
    def of(cls, usages: Iterable[Usage]) -> "UsageTotals":
        total, missing = Usage(), set[str]()
        for usage in usages:
            total += usage
            missing.update(set(FIGURES) - usage.known().keys())
        return cls(total, tuple(name for name in FIGURES if name in missing))
