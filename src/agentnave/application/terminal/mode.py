"""Terminal mode, put together."""

from collections.abc import Callable

from agentnave.application.ports.clock import Clock
from agentnave.application.ports.multiplexer import Multiplexer, Watch
from agentnave.application.ports.store import RunStore
from agentnave.application.running.machines import Machines
from agentnave.application.running.roster import Roster
from agentnave.application.running.supervisor import Supervisor
from agentnave.application.running.warm_pool import WarmPool
from agentnave.application.terminal.connector import TerminalConnector, Tuis
from agentnave.application.terminal.desk import Desk
from agentnave.application.terminal.operator import Operator
from agentnave.application.terminal.recovery import Recovery
from agentnave.application.terminal.seats import Seats
from agentnave.application.use_cases.commands.start import Starter
from agentnave.domain.policy import Policy
from agentnave.domain.redaction import Redactor


class TerminalMode:
    """From its making on, the roster knows of windows."""

    def __init__(
        self,
        multiplexer: Multiplexer,
        tuis: Tuis,
        *,
        roster: Roster,
        supervisor: Supervisor,
        machines: Machines,
        warm_pool: WarmPool,
        store: RunStore,
        policy: Policy,
        depth: Callable[[], int],
        redactor: Redactor,
        clock: Clock,
    ) -> None:
        seats = Seats()
        self.connector = TerminalConnector(tuis, multiplexer, seats, roster, warm_pool, clock)
        recovery = Recovery(
            multiplexer=multiplexer,
            tuis=tuis,
            seats=seats,
            connector=self.connector,
            supervisor=supervisor,
            machines=machines,
            store=store,
            policy=policy,
            depth=depth,
            redactor=redactor,
            clock=clock,
        )
        roster.windows = desk = Desk(multiplexer, seats, recovery, roster, redactor)
        self._parts = (desk, seats, multiplexer, roster, policy, clock)

    def operator(self, starter: Starter, default_watch: Watch) -> Operator:
        """Apart, since the starter needs the connector first."""
        return Operator(starter, *self._parts, default_watch)
