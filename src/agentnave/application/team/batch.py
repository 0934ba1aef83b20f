"""Starting many runs in one call. Each passes the guards by itself, and fails by itself."""

from collections.abc import Callable, Iterable

from agentnave.application.ports.store import StoreError
from agentnave.application.running.unsent_results import UnsentResults
from agentnave.application.use_cases.commands.start import Starter
from agentnave.domain.errors import RequestError
from agentnave.domain.request import Task


class BatchStarter:
    def __init__(self, starter: Starter, unsent_results: UnsentResults) -> None:
        self._starter = starter
        self._unsent_results = unsent_results

    async def start(
        self, client: str, tasks: Iterable[Callable[[], Task]]
    ) -> list[str | RequestError]:
        """Starts each task, and gives its id or its refusal, in order.

        Building a task may raise `RequestError` too.
        """
        outcomes: list[str | RequestError] = []
        for build in tasks:
            try:
                invocation_id = await self._starter.start(build())
            except RequestError as error:
                outcomes.append(error)
            except StoreError as error:
                outcomes.append(RequestError(f"The journal failed: {error}. Retry this task."))
            else:
                self._unsent_results.track(client, invocation_id)
                outcomes.append(invocation_id)
        return outcomes
