"""What a run has spent: exactly, for its result, and as nearly as is known, for its budget."""

from collections import Counter

from agentnave.domain.events import Spent, SpentSoFar
from agentnave.domain.usage import FIGURES, Usage

# A retry, an interrupt or a compaction may hide a request. Only more than that means no figures.
_GAPS_IN_A_ROW = 3
# Some CLIs say nothing at all of a request whose API gave no counts.
_CALLS_WITHOUT_TOKENS = 50


class Spending:
    def __init__(self) -> None:
        self._reported = Usage()
        self._gaps: frozenset[str] = frozenset()
        self._provisional = Usage()
        self._unconfirmed = Usage()
        """Provisional figures for which no exact ones came."""
        self._gaps_in_a_row: Counter[str] = Counter()
        self._lost: frozenset[str] = frozenset()
        self._calls_at_last_tokens = 0

    @property
    def exact(self) -> Usage:
        return self._reported.without(self._gaps)

    @property
    def so_far(self) -> Usage:
        """With the figures that are not final yet, and with sums that lack a part."""
        return self._reported + self._unconfirmed + self._provisional

    def unknowable(self, tool_calls: int) -> frozenset[str]:
        """The figures that may be far higher than `so_far` says."""
        names = {name for name, gaps in self._gaps_in_a_row.items() if gaps >= _GAPS_IN_A_ROW}
        if tool_calls - self._calls_at_last_tokens > _CALLS_WITHOUT_TOKENS:
            names.add("output_tokens")
        return self._lost | names

    def add(self, event: Spent | SpentSoFar, tool_calls: int) -> None:
        usage = event.usage
        if usage.input_tokens or usage.cached_input_tokens:
            self._calls_at_last_tokens = tool_calls
        if isinstance(event, SpentSoFar):
            self._provisional = usage
            self._gaps_in_a_row.clear()
            return
        self._reported += usage
        self._gaps |= event.gaps
        if event.is_open_ended:
            self._lost |= event.gaps
            return
        self._gaps_in_a_row.update(event.gaps)
        for name in usage.known():
            del self._gaps_in_a_row[name]
        self._unconfirmed += self._provisional.without(set(FIGURES) - event.gaps)
        self._provisional = Usage()
