"""Which providers are installed here, so that no advice names one that is not."""

from collections.abc import Callable

from agentnave.application.ports.clock import Clock, move_on_after
from agentnave.application.ports.launcher import Program
from agentnave.application.running.machines import Machines
from agentnave.domain.overview import Overview
from agentnave.domain.policy import Policy

# A folder of PATH may be on a network mount that does not answer.
_SEARCH_SECONDS = 0.25


class InstalledProviders:
    def __init__(
        self, policy: Policy, executable_of: Callable[[str], str], machines: Machines, clock: Clock
    ) -> None:
        self._policy = policy
        self._executable_of = executable_of
        self._machine = machines.get(None)
        self._clock = clock
        self.overview = Overview()
        """What `survey` has found."""

    async def missing(self) -> tuple[str, ...]:
        """The permitted providers that are known not to be installed."""
        missing: list[str] = []
        with move_on_after(self._clock, _SEARCH_SECONDS):
            for name in self._policy.permitted:
                program = Program(name, self._executable_of(name))
                if (await self._machine.launcher.locate(program)).path is None:
                    missing.append(name)
        return tuple(missing)

    async def survey(self) -> None:
        """It starts no process, so it is quick enough for start-up."""
        self.overview = Overview(await self.missing(), self._machine.sandbox.known_problem)
