"""All the wiring: which adapter stands behind each port, and what each use case is given."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from operator import attrgetter
from typing import TYPE_CHECKING, cast

from dependency_injector import containers
from dependency_injector.providers import Callable as Computed
from dependency_injector.providers import Dependency, Object, Provider, Selector, Singleton

from agentnave.adapters.hosts.codex_queue import CodexQueue
from agentnave.adapters.json_schema.checker import JsonSchemaChecker
from agentnave.adapters.posix.clock import SystemClock
from agentnave.adapters.posix.installation import restart_advice
from agentnave.adapters.shell_parser import parts_of
from agentnave.adapters.workspace.changes import GitChangeTracker
from agentnave.application.ports.changes import ChangeTracker
from agentnave.application.ports.windows import Windows
from agentnave.application.running.background import Background, shielded
from agentnave.application.running.change_watch import ChangeWatch
from agentnave.application.running.evidence_writer import EvidenceWriter
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.installed import InstalledProviders
from agentnave.application.running.isolation import Isolation
from agentnave.application.running.machines import Machines
from agentnave.application.running.no_windows import NoWindows
from agentnave.application.running.other_runs import OtherRuns
from agentnave.application.running.outcome_collector import OutcomeCollector
from agentnave.application.running.piped_connector import PipedConnector
from agentnave.application.running.rate_limit_history import RateLimitHistory
from agentnave.application.running.registry import RunRegistry
from agentnave.application.running.retrying_store import RetryingStore
from agentnave.application.running.supervisor import Supervisor
from agentnave.application.running.unsent_results import UnsentResults
from agentnave.application.running.warm_pool import WarmPool
from agentnave.application.services import Services
from agentnave.application.use_cases.commands.approve import Approver
from agentnave.application.use_cases.commands.cancel import Canceller
from agentnave.application.use_cases.commands.detach import Detaching
from agentnave.application.use_cases.commands.handoff import Handoffs
from agentnave.application.use_cases.commands.send import Messenger
from agentnave.application.use_cases.commands.start import Starter
from agentnave.application.use_cases.commands.steer import Steerer
from agentnave.application.use_cases.commands.wake import Waker
from agentnave.application.use_cases.queries.inspect_providers import ProviderInspector
from agentnave.application.use_cases.queries.listing import Lister
from agentnave.application.use_cases.queries.read import Reader
from agentnave.application.use_cases.queries.read_evidence import EvidenceReader
from agentnave.application.use_cases.queries.wait import Waiter
from agentnave.container import core, toolsets
from agentnave.container.toolsets import imported, terminal_class
from agentnave.domain.redaction import Redactor
from agentnave.settings import Settings

if TYPE_CHECKING:
    from agentnave.adapters.control.listener import ControlListener
    from agentnave.application.dashboard.services import Dashboard
    from agentnave.application.team.list_sessions import SessionLister
    from agentnave.application.team.services import Team
    from agentnave.application.terminal.service import TerminalService
    from agentnave.application.workspace.resolver import Resolver


class Container(containers.DeclarativeContainer):
    """Pass an adapter by its name here to replace it, as in `Container(clock=FakeClock())`."""

    settings = Dependency(instance_of=Settings)
    environ = cast("Dependency[core.Environ]", Dependency())
    closers = Singleton(AsyncExitStack[bool | None])

    # Adapters
    clock = Singleton(SystemClock)
    drivers = Singleton(core.drivers, settings)
    launcher = Singleton(core.launcher, settings, environ, closers)
    remotes = Singleton(core.remotes, settings, environ, closers)
    sandbox_of = Singleton(core.sandbox_of, settings, environ)
    depth = Singleton(core.depth, environ)
    journal = Singleton(core.journal, settings, closers)
    temporary_evidence = Singleton(core.temporary_evidence, closers)
    evidence = Singleton(core.evidence, journal, temporary_evidence)
    store = Singleton(core.store, settings, journal, temporary_evidence, clock, depth)
    workspace_is = Computed(toolsets.state_of, settings, "workspace")
    changes: Provider[ChangeTracker] = Selector(
        workspace_is,
        on=Singleton(imported("container.workspace:tracker"), settings, environ, remotes),
        off=Singleton(GitChangeTracker, environ, remotes),
    )
    schemas = Singleton(JsonSchemaChecker)
    host_queue = Singleton(CodexQueue, launcher, clock)

    # What carries a run
    policy = Singleton(attrgetter("policy"), settings)
    redactor = Singleton(Redactor.for_environment, environ)
    background = Singleton(Background)
    retrying_store = Singleton(RetryingStore, store, clock, background)
    machines = Singleton(Machines, launcher, remotes, sandbox_of, settings.provided.max_concurrent)
    installed = Singleton(
        InstalledProviders, policy, settings.provided.executable_of, machines, clock
    )
    registry = Singleton(RunRegistry, retrying_store, background)
    rate_limits = Singleton(RateLimitHistory, clock)
    warm_pool = Singleton(WarmPool, settings.provided.keep_warm_seconds, clock, background)
    piped_connector = Singleton(PipedConnector, drivers, machines, warm_pool, clock)
    evidence_writer = Singleton(EvidenceWriter, evidence, background)
    outcomes = Singleton(
        OutcomeCollector,
        drivers,
        schemas,
        Singleton(ChangeWatch, changes),
        evidence_writer,
        policy,
        installed,
        clock,
    )

    # Terminal windows. Nothing here is built unless a `Selector` finds the toolset on.
    terminal_is = Computed(toolsets.state_of, settings, "terminal")
    multiplexer = Singleton(toolsets.multiplexer, settings, environ, redactor, depth)
    tuis = Singleton(toolsets.tuis, settings, environ)
    window_registry = Singleton(terminal_class("window_registry:WindowRegistry"))
    terminal_connector = Singleton(
        terminal_class("connector:TerminalConnector"),
        tuis=tuis,
        multiplexer=multiplexer,
        windows=window_registry,
        registry=registry,
        warm=warm_pool,
        clock=clock,
    )
    window_folders: Provider[Callable[[], Sequence[str]]] = Selector(
        terminal_is,
        on=Singleton(terminal_class("window_folders:WindowFolders"), window_registry, multiplexer),
        off=Object(tuple[str, ...]),
    )

    # Worktrees. As above, nothing is built while the toolset is off.
    kept_changes = Singleton(imported("container.workspace:kept_changes"), settings, environ)
    occupants = Singleton(
        imported("application.workspace.occupants:Occupants"),
        registry,
        retrying_store,
        window_folders,
        warm_pool,
    )
    isolator = Singleton(
        imported("container.workspace:isolator"),
        *(settings, environ, kept_changes, occupants, machines, policy, background, clock),
    )
    isolation: Provider[Isolation] = Selector(workspace_is, on=isolator, off=Singleton(Isolation))

    # Supervision, of new runs and of those in an earlier server's windows
    supervisor = Singleton(
        Supervisor,
        registry=registry,
        store=retrying_store,
        outcomes=outcomes,
        isolation=isolation,
        rate_limits=rate_limits,
        clock=clock,
        background=background,
        checkpoint_seconds=Singleton(core.checkpoint_seconds, settings),
        restart_advice=restart_advice,
    )
    recovery = Singleton(
        terminal_class("recovery:Recovery"),
        multiplexer=multiplexer,
        tuis=tuis,
        windows=window_registry,
        connector=terminal_connector,
        supervisor=supervisor,
        machines=machines,
        store=retrying_store,
        policy=policy,
        depth=depth,
        redactor=redactor,
        clock=clock,
    )
    window_manager = Singleton(
        terminal_class("window_manager:WindowManager"),
        multiplexer=multiplexer,
        windows=window_registry,
        recovery=recovery,
        registry=registry,
        redactor=redactor,
    )
    windows: Provider[Windows] = Selector(terminal_is, on=window_manager, off=Singleton(NoWindows))

    # Use cases
    finder = Singleton(RunFinder, registry, retrying_store, windows, clock)
    journal_is = Computed(core.journal_state, journal)
    other_runs = Singleton(
        OtherRuns,
        peers=Selector(
            journal_is,
            on=Singleton(imported("adapters.control.peers:SocketPeers"), journal),
            off=Object(None),
        ),
        store=retrying_store,
        policy=policy,
        depth=depth,
        machines=machines,
        has_allowed_roots=Computed(bool, settings.provided.allowed_roots),
    )
    detacher = Selector(
        journal_is,
        on=Singleton(imported("container.control:detacher"), settings, environ),
        off=Object(None),
    )
    detaching = Singleton(Detaching, detacher, windows, warm_pool)
    steerer = Singleton(Steerer, clock)
    starter = Singleton(
        Starter,
        policy=policy,
        depth=depth,
        drivers=drivers,
        piped=piped_connector,
        terminal=Selector(terminal_is, on=terminal_connector, off=Object(None)),
        windows=windows,
        machines=machines,
        store=retrying_store,
        schemas=schemas,
        handoffs=Singleton(Handoffs, finder, retrying_store, evidence, redactor),
        isolation=isolation,
        detaching=detaching,
        parts_of=Object(parts_of),
        supervisor=supervisor,
        redactor=redactor,
        clock=clock,
    )
    waiter = Singleton(Waiter, finder, other_runs, clock)
    services = Singleton(
        Services,
        policy=policy,
        redactor=redactor,
        starter=starter,
        waiter=waiter,
        waker=Singleton(Waker, waiter, host_queue, clock, background),
        canceller=Singleton(Canceller, finder, windows, isolation, other_runs),
        messenger=Singleton(Messenger, finder, starter, steerer, other_runs),
        approver=Singleton(Approver, finder, policy, other_runs),
        lister=Singleton(Lister, registry, retrying_store, other_runs, windows, clock),
        reader=Singleton(
            Reader,
            finder,
            windows,
            Singleton(EvidenceReader, evidence, evidence_writer, redactor),
            other_runs,
        ),
        inspector=Singleton(ProviderInspector, policy, drivers, machines, rate_limits, clock),
        unsent_results=Singleton(UnsentResults, finder, retrying_store),
    )

    # Opt-in use cases. Each is None while its setting is off.
    own_runs = Singleton(
        imported("application.use_cases.own_runs:OwnRuns"),
        registry=registry,
        reader=services.provided.reader,
        steerer=steerer,
        approver=services.provided.approver,
        canceller=services.provided.canceller,
        clock=clock,
    )
    control_listener: "Provider[ControlListener | None]" = Selector(
        journal_is,
        on=Singleton(imported("container.control:listener"), journal, own_runs),
        off=Object(None),
    )
    pruner = Singleton(toolsets.pruner, store, clock)
    session_searches = Singleton(toolsets.session_searches, settings)
    session_lister: "Provider[SessionLister]" = Singleton(
        imported("application.team.list_sessions:SessionLister"),
        *(policy, session_searches, drivers, machines, redactor, clock),
    )
    team: "Provider[Team | None]" = Selector(
        Computed(toolsets.state_of, settings, "team"),
        on=Singleton(
            toolsets.team, services, session_lister, journal, finder, launcher, isolation, clock
        ),
        off=Object(None),
    )
    resolver: "Provider[Resolver | None]" = Selector(
        workspace_is,
        on=Singleton(
            imported("container.workspace:resolver"),
            *(kept_changes, finder, occupants, machines, policy, depth),
        ),
        off=Object(None),
    )
    host_command = Singleton(
        imported("adapters.posix.host_command:OrphanedCommand"),
        *(settings.provided.host_command, environ),
    )
    host_restarter = Singleton(
        terminal_class("host_restart:HostRestarter"),
        *(host_command, registry, depth, background, redactor, clock),
    )
    terminal_service: "Provider[TerminalService | None]" = Selector(
        terminal_is,
        on=Singleton(
            terminal_class("service:TerminalService"),
            starter=starter,
            manager=window_manager,
            windows=window_registry,
            multiplexer=multiplexer,
            registry=registry,
            finder=finder,
            policy=policy,
            clock=clock,
            default_watch=settings.provided.watch,
        ),
        off=Object(None),
    )
    # It needs the journal and the `workspace` toolset.
    dashboard: "Provider[Dashboard]" = Singleton(
        imported("container.dashboard:dashboard"),
        *(services, journal, evidence, finder, other_runs, resolver, clock),
    )


@asynccontextmanager
async def running(container: Container) -> AsyncGenerator[Services]:
    """The use cases, ready for calls. Leaving ends every run and waits until all is gone."""
    try:
        services = container.services()
        listener = container.control_listener()
        # The socket outlasts the runs, so that other servers hear of their ends.
        listening = listener.listening() if listener else nullcontext()
        async with listening, container.background().running():
            container.isolation().tidy_soon()
            yield services
    finally:
        await shielded(container.closers().aclose())
