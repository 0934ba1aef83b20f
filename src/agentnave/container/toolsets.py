"""Builds the parts of the opt-in toolsets. Each imports nothing while its toolset is off."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentnave.adapters.posix.machine_rules import machine_rules
from agentnave.adapters.providers.registry import build_tui, search_sessions
from agentnave.application.ports.clock import Clock
from agentnave.application.ports.launcher import ProcessLauncher
from agentnave.application.ports.pruning import RunPruner
from agentnave.application.ports.store import RunStore
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.isolation import Isolation
from agentnave.application.services import Services
from agentnave.application.use_cases.commands.prune import Pruner
from agentnave.container.core import active_worktree_folder, may_be_nested
from agentnave.domain.redaction import Redactor
from agentnave.settings import Settings

if TYPE_CHECKING:
    from agentnave.adapters.stores.sqlite.database import Database
    from agentnave.application.ports.multiplexer import Multiplexer
    from agentnave.application.ports.session_search import Searches
    from agentnave.application.ports.tui import Tui
    from agentnave.application.team.list_sessions import SessionLister
    from agentnave.application.team.services import Team


def state_of(settings: Settings, toolset: str) -> str:
    return "on" if toolset in settings.toolsets else "off"


def imported(reference: str) -> Callable[..., Any]:
    """Stands for `module:name` in this package, and imports it when it is called."""

    def build(*arguments: object, **keywords: object) -> Any:
        module, name = reference.split(":")
        return getattr(import_module(f"agentnave.{module}"), name)(*arguments, **keywords)

    return build


def terminal_class(reference: str) -> Callable[..., Any]:
    return imported(f"application.terminal.{reference}")


def pruner(store: RunStore, clock: Clock) -> Pruner | None:
    return Pruner(store, clock) if isinstance(store, RunPruner) else None


def session_searches(settings: Settings) -> "Searches":
    return partial(search_sessions, settings.args, settings.acp, auth_methods=settings.auth)


def team(
    services: Services,
    sessions: "SessionLister",
    journal: "Database | None",
    finder: RunFinder,
    launcher: ProcessLauncher,
    isolation: Isolation,
    clock: Clock,
) -> "Team":
    from agentnave.adapters.workspace.file_editor import TextFileEditor
    from agentnave.application.team.batch import BatchStarter
    from agentnave.application.team.mail import MailboxService
    from agentnave.application.team.replace import Replacer
    from agentnave.application.team.services import Team

    mailboxes = None
    if journal:
        from agentnave.adapters.stores.sqlite.mailboxes import SqliteMailboxes

        mailboxes = SqliteMailboxes(journal)
    return Team(
        BatchStarter(services.starter, services.unsent_results, isolation),
        MailboxService(mailboxes, services.redactor, clock),
        Replacer(services.policy, finder, launcher, TextFileEditor()),
        sessions,
    )


def multiplexer(
    settings: Settings, environ: Mapping[str, str], redactor: Redactor, depth: Callable[[], int]
) -> "Multiplexer":
    from agentnave.adapters.tmux.multiplexer import TmuxMultiplexer

    return TmuxMultiplexer(
        machine_rules(
            environ,
            settings.bin,
            settings.allowed_roots,
            settings.withhold_env,
            worktrees=active_worktree_folder(settings, environ),
        ),
        socket=settings.tmux_socket,
        emulator=settings.terminal,
        secrets=redactor.secrets,
        is_nested=may_be_nested(depth),
    )


def tuis(settings: Settings, environ: Mapping[str, str]) -> "Callable[[str], Tui]":
    return lambda name: build_tui(name, settings.args.get(name, ()), environ)
