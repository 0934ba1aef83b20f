"""The one place that picks adapters. Opt-in ones are imported only when they are turned on."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from dependency_injector import containers
from dependency_injector.providers import Dependency, Singleton

from agentnave.adapters.json_schema.checker import JsonSchemaChecker
from agentnave.adapters.posix.clock import SystemClock
from agentnave.adapters.posix.launcher import PosixLauncher, machine_rules
from agentnave.adapters.posix.nesting import nesting_depth
from agentnave.adapters.providers.registry import build_driver, build_tui
from agentnave.adapters.stores.memory import MemoryStore
from agentnave.adapters.workspace.changes import GitChangeTracker
from agentnave.application.ports.channel import Connector
from agentnave.application.ports.clock import Clock
from agentnave.application.ports.driver import Drivers, ProviderDriver
from agentnave.application.ports.launcher import ProcessLauncher
from agentnave.application.ports.store import RunStore
from agentnave.application.running.background import Background, shielded
from agentnave.application.running.change_watch import ChangeWatch
from agentnave.application.running.machines import Machines
from agentnave.application.running.outcome_collector import OutcomeCollector
from agentnave.application.running.piped_connector import PipedConnector
from agentnave.application.running.rate_limit_history import RateLimitHistory
from agentnave.application.running.registry import RunRegistry
from agentnave.application.running.supervisor import Supervisor
from agentnave.application.running.unsent_results import UnsentResults
from agentnave.application.running.warm_pool import WarmPool
from agentnave.application.services import Services
from agentnave.application.use_cases.commands.approve import Approver
from agentnave.application.use_cases.commands.cancel import Canceller
from agentnave.application.use_cases.commands.send import Messenger
from agentnave.application.use_cases.commands.start import Starter
from agentnave.application.use_cases.queries.inspect_providers import ProviderInspector
from agentnave.application.use_cases.queries.listing import Lister
from agentnave.application.use_cases.queries.read import Reader
from agentnave.application.use_cases.queries.wait import Waiter
from agentnave.domain.policy import Policy
from agentnave.domain.redaction import Redactor
from agentnave.settings import PREFIX, Settings, SettingsError

if TYPE_CHECKING:
    from agentnave.adapters.stores.sqlite.database import Database
    from agentnave.application.team.services import Team
    from agentnave.application.terminal.mode import TerminalMode

Environ = Mapping[str, str]

_CHECKPOINT_SECONDS = 1


def _policy(settings: Settings) -> Policy:
    return Policy(
        settings.providers, settings.excluded_providers, settings.max_access, settings.max_depth
    )


def _depth(environ: Environ) -> Callable[[], int]:
    return cache(lambda: nesting_depth(environ))


def _drivers(settings: Settings) -> Drivers:
    @cache
    def driver(name: str) -> ProviderDriver:
        return build_driver(name, settings.args.get(name, ()), settings.acp)

    return driver


def _launcher(settings: Settings, environ: Environ, closers: AsyncExitStack) -> ProcessLauncher:
    launcher = PosixLauncher(
        environ=environ,
        binaries=settings.bin,
        allowed_roots=settings.allowed_roots,
        withheld=settings.withhold_env,
    )
    closers.push_async_callback(launcher.aclose)
    return launcher


def _remotes(
    settings: Settings, environ: Environ, closers: AsyncExitStack
) -> dict[str, ProcessLauncher]:
    launchers: dict[str, ProcessLauncher] = {}
    for name, prefix in settings.remote.items():
        from agentnave.adapters.remote.launcher import RemoteLauncher

        launchers[name] = launcher = RemoteLauncher(
            name=name,
            prefix=prefix,
            environ=environ,
            binaries=settings.bin,
            allowed_roots=settings.allowed_roots,
            withheld=settings.withhold_env,
        )
        closers.push_async_callback(launcher.aclose)
    return launchers


def _journal(settings: Settings, closers: AsyncExitStack) -> "Database | None":
    if settings.state_dir is None:
        return None
    from agentnave.adapters.stores.sqlite.database import Database
    from agentnave.adapters.stores.sqlite.schema import JournalRefused

    try:
        journal = Database(Path(settings.state_dir))
    except JournalRefused as error:
        raise SettingsError(f"Invalid {PREFIX}STATE_DIR: {error}") from None
    closers.callback(journal.close)
    return journal


def _store(
    settings: Settings,
    journal: "Database | None",
    clock: Clock,
    depth: Callable[[], int],
) -> RunStore:
    if journal is None:
        return MemoryStore()
    from agentnave.adapters.stores.sqlite.store import Retention, SqliteStore

    retention = Retention(settings.keep_runs, settings.keep_days)
    store = SqliteStore(journal, retention, clock.wall)
    # A subagent's own registration may have other limits than its manager's.
    if depth() == 0:
        store.apply_retention()
    return store


def _terminal_mode(
    settings: Settings, environ: Environ, redactor: Redactor, depth: Callable[[], int], **core: Any
) -> "TerminalMode | None":
    if "terminal" not in settings.toolsets:
        return None
    from agentnave.adapters.tmux.multiplexer import TmuxMultiplexer
    from agentnave.application.terminal.mode import TerminalMode

    multiplexer = TmuxMultiplexer(
        machine_rules(environ, settings.bin, settings.allowed_roots, settings.withhold_env),
        socket=settings.tmux_socket,
        emulator=settings.terminal,
        secrets=redactor.secrets,
        is_nested=depth() > 0,
    )
    return TerminalMode(
        multiplexer,
        lambda name: build_tui(name, settings.args.get(name, ())),
        redactor=redactor,
        depth=depth,
        **core,
    )


def _terminal(mode: "TerminalMode | None") -> Connector | None:
    return mode.connector if mode else None


def _checkpoint_seconds(settings: Settings) -> float | None:
    return _CHECKPOINT_SECONDS if settings.state_dir else None


class Container(containers.DeclarativeContainer):
    """Pass an adapter by its name here to replace it, as in `Container(clock=FakeClock())`."""

    settings = Dependency(instance_of=Settings)
    environ = cast("Dependency[Environ]", Dependency())
    closers = Singleton(AsyncExitStack[bool | None])

    clock = Singleton(SystemClock)
    drivers = Singleton(_drivers, settings)
    launcher = Singleton(_launcher, settings, environ, closers)
    remotes = Singleton(_remotes, settings, environ, closers)
    depth = Singleton(_depth, environ)
    redactor = Singleton(Redactor.for_environment, environ)
    journal = Singleton(_journal, settings, closers)
    store = Singleton(_store, settings, journal, clock, depth)
    changes = Singleton(GitChangeTracker, environ)
    schemas = Singleton(JsonSchemaChecker)

    policy = Singleton(_policy, settings)
    background = Singleton(Background)
    machines = Singleton(Machines, launcher, remotes, settings.provided.max_concurrent)
    registry = Singleton(RunRegistry, store, clock, background)
    rate_limits = Singleton(RateLimitHistory, clock)
    warm_pool = Singleton(WarmPool, settings.provided.keep_warm_seconds, clock, background)
    piped = Singleton(PipedConnector, drivers, machines, warm_pool)
    outcomes = Singleton(OutcomeCollector, drivers, schemas, Singleton(ChangeWatch, changes), clock)
    supervisor = Singleton(
        Supervisor,
        registry=registry,
        store=store,
        outcomes=outcomes,
        rate_limits=rate_limits,
        clock=clock,
        background=background,
        checkpoint_seconds=Singleton(_checkpoint_seconds, settings),
    )
    terminal_mode = Singleton(
        _terminal_mode,
        settings,
        environ,
        redactor,
        depth,
        registry=registry,
        supervisor=supervisor,
        machines=machines,
        warm_pool=warm_pool,
        store=store,
        policy=policy,
        clock=clock,
    )
    terminal = Singleton(_terminal, terminal_mode)
    starter = Singleton(
        Starter,
        policy=policy,
        depth=depth,
        drivers=drivers,
        piped=piped,
        terminal=terminal,
        machines=machines,
        store=store,
        schemas=schemas,
        supervisor=supervisor,
        redactor=redactor,
        clock=clock,
    )
    services = Singleton(
        Services,
        policy=policy,
        redactor=redactor,
        starter=starter,
        waiter=Singleton(Waiter, registry, store, clock),
        canceller=Singleton(Canceller, registry),
        messenger=Singleton(Messenger, registry, starter, clock),
        approver=Singleton(Approver, registry),
        lister=Singleton(Lister, registry, store, clock),
        reader=Singleton(Reader, registry),
        inspector=Singleton(ProviderInspector, policy, drivers, machines, rate_limits, clock),
        unsent_results=Singleton(UnsentResults, registry, store),
    )


def team_of(container: Container) -> "Team":
    from agentnave.adapters.workspace.file_editor import TextFileEditor
    from agentnave.application.team.batch import BatchStarter
    from agentnave.application.team.mail import MailboxService
    from agentnave.application.team.replace import Replacer
    from agentnave.application.team.services import Team

    services, mailboxes = container.services(), None
    if journal := container.journal():
        from agentnave.adapters.stores.sqlite.mailboxes import SqliteMailboxes

        mailboxes = SqliteMailboxes(journal)
    return Team(
        BatchStarter(services.starter, services.unsent_results),
        MailboxService(mailboxes, services.redactor, container.clock()),
        Replacer(services.policy, container.registry(), container.launcher(), TextFileEditor()),
    )


@asynccontextmanager
async def running(container: Container) -> AsyncGenerator[Services]:
    """The use cases, ready for calls. Leaving ends every run and waits until all is gone."""
    try:
        services = container.services()
        async with container.background().running():
            yield services
    finally:
        await shielded(container.closers().aclose())
