"""A turn's tokens, for a CLI whose result gives only the session's running total."""

from agentnave.domain.events import Spent
from agentnave.domain.usage import TOKEN_FIGURES, Usage


class Meter:
    """The growth of the total is exact. After a resume the total starts at an unknown figure,
    so the first turn adds up its model requests instead."""

    def __init__(self, *, resumed: bool) -> None:
        self._total: dict[str, int] = {} if resumed else dict.fromkeys(TOKEN_FIGURES, 0)
        self._requests = Usage()
        self._missed_some = False

    def add_request(self, usage: Usage) -> None:
        self._requests += usage

    def miss_request(self) -> None:
        """A model request was made that `add_request` will not hear of."""
        self._missed_some = True

    def close_turn(self, total: Usage, num_turns: int) -> Spent:
        before, self._total = self._total, total.known()
        share = {} if self._missed_some else self._requests.known()
        comparable = before.keys() & self._total.keys() if before != self._total else ()
        for name in comparable:
            # A total can shrink, when the CLI compacts the history that it is counted from.
            if (growth := self._total[name] - before[name]) >= share.get(name, 0):
                share[name] = growth
        self._requests, self._missed_some = Usage(), False
        return Spent(Usage(num_turns or None, **share), TOKEN_FIGURES - share.keys())
