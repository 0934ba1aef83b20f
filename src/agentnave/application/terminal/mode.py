"""Terminal mode, put together."""

from collections.abc import Callable

from agentnave.application.ports.clock import Clock
from agentnave.application.ports.multiplexer import Multiplexer, Watch
from agentnave.application.ports.store import RunStore
from agentnave.application.running.machines import Machines
from agentnave.application.running.registry import RunRegistry
from agentnave.application.running.supervisor import Supervisor
from agentnave.application.running.warm_pool import WarmPool
from agentnave.application.terminal.connector import TerminalConnector, Tuis
from agentnave.application.terminal.recovery import Recovery
from agentnave.application.terminal.service import TerminalService
from agentnave.application.terminal.window_manager import WindowManager
from agentnave.application.terminal.window_registry import WindowRegistry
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
        registry: RunRegistry,
        supervisor: Supervisor,
        machines: Machines,
        warm_pool: WarmPool,
        store: RunStore,
        policy: Policy,
        depth: Callable[[], int],
        redactor: Redactor,
        clock: Clock,
    ) -> None:
        windows = WindowRegistry()
        self.connector = TerminalConnector(tuis, multiplexer, windows, registry, warm_pool, clock)
        recovery = Recovery(
            multiplexer=multiplexer,
            tuis=tuis,
            windows=windows,
            connector=self.connector,
            supervisor=supervisor,
            machines=machines,
            store=store,
            policy=policy,
            depth=depth,
            redactor=redactor,
            clock=clock,
        )
        registry.windows = manager = WindowManager(
            multiplexer, windows, recovery, registry, redactor
        )
        self._parts = (manager, windows, multiplexer, registry, policy, clock)

    def operator(self, starter: Starter, default_watch: Watch) -> TerminalService:
        """Apart, since the starter needs the connector first."""
        return TerminalService(starter, *self._parts, default_watch)
