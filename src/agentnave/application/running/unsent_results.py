"""Which results each client has yet to be sent, so that it can wait without naming ids."""

from collections import OrderedDict

from agentnave.application.ports.store import RunStore
from agentnave.application.running.roster import Roster
from agentnave.domain import limits
from agentnave.domain.errors import UnknownInvocation

_MOST_TRACKED = 4 * (limits.KEPT_RESULTS + limits.QUEUED_RUNS)


class Deliveries:
    def __init__(self, roster: Roster, store: RunStore) -> None:
        self._roster = roster
        self._store = store
        self._owed: OrderedDict[str, str] = OrderedDict()

    def owe(self, client: str, invocation_id: str) -> None:
        self._owed[invocation_id] = client
        if len(self._owed) > _MOST_TRACKED:
            self._owed.popitem(last=False)

    def mark_sent(self, client: str, invocation_id: str) -> None:
        if self._owed.get(invocation_id) == client:
            del self._owed[invocation_id]
        self._store.mark_sent(invocation_id)

    async def owed_to(self, client: str) -> list[str]:
        """Oldest first, without those that have been evicted."""
        kept: list[str] = []
        for invocation_id in [name for name, owner in self._owed.items() if owner == client]:
            try:
                await self._roster.find(invocation_id)
                kept.append(invocation_id)
            except UnknownInvocation:
                self._owed.pop(invocation_id, None)
        return kept
