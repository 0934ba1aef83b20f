"""Which results each client has yet to be sent, so that it can wait without naming ids."""

from collections import OrderedDict

from agentnave.application.ports.store import RunStore
from agentnave.application.running.finder import RunFinder
from agentnave.domain import limits
from agentnave.domain.errors import UnknownInvocation

_MOST_TRACKED = 4 * (limits.KEPT_RESULTS + limits.QUEUED_RUNS)


class UnsentResults:
    def __init__(self, finder: RunFinder, store: RunStore) -> None:
        self._finder = finder
        self._store = store
        self._client_of: OrderedDict[str, str] = OrderedDict()

    def track(self, client: str, invocation_id: str) -> None:
        self._client_of[invocation_id] = client
        if len(self._client_of) > _MOST_TRACKED:
            self._client_of.popitem(last=False)

    def mark_sent(self, client: str, invocation_id: str) -> None:
        if self._client_of.get(invocation_id) == client:
            del self._client_of[invocation_id]
        self._store.mark_sent(invocation_id)

    async def for_client(self, client: str) -> list[str]:
        """The ids of the client's runs, oldest first, without those that the store has dropped."""
        kept: list[str] = []
        for invocation_id in [name for name, owner in self._client_of.items() if owner == client]:
            try:
                await self._finder.find(invocation_id)
                kept.append(invocation_id)
            except UnknownInvocation:
                self._client_of.pop(invocation_id, None)
        return kept
