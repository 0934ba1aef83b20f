"""Which providers are installed here, so that no advice names one that is not."""

from collections.abc import Callable

from agentnave.application.ports.clock import Clock, move_on_after
from agentnave.application.ports.launcher import Program
from agentnave.application.running.machines import Machines
from agentnave.domain import limits
from agentnave.domain.policy import Policy


class InstalledProviders:
    def __init__(
        self, policy: Policy, executable_of: Callable[[str], str], machines: Machines, clock: Clock
    ) -> None:
        self._policy = policy
        self._executable_of = executable_of
        self._machine = machines.get(None)
        self._clock = clock

    async def missing(self) -> tuple[str, ...]:
        """The permitted providers that are known not to be installed."""
        missing: list[str] = []
        with move_on_after(self._clock, limits.PATH_SEARCH_SECONDS):
            for name in self._policy.permitted:
                program = Program(name, self._executable_of(name))
                if (await self._machine.launcher.locate(program)).path is None:
                    missing.append(name)
        return tuple(missing)
