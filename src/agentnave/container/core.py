"""Picks the adapters that depend on a setting. An opt-in one is imported only if it is on."""

import os
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from functools import cache
from typing import TYPE_CHECKING

from agentnave.adapters.posix.client import KeeperClient
from agentnave.adapters.posix.keeper import paths
from agentnave.adapters.posix.keeper.worktrees import RECORDS
from agentnave.adapters.posix.launcher import PosixLauncher
from agentnave.adapters.posix.nesting import nesting_depth
from agentnave.adapters.posix.sandbox import KeeperSandbox
from agentnave.adapters.posix.survey import known_sandbox_problem
from agentnave.adapters.providers.registry import build_driver
from agentnave.adapters.stores.memory import MemoryStore
from agentnave.adapters.stores.temporary_evidence import TemporaryEvidence
from agentnave.application.ports.clock import Clock
from agentnave.application.ports.driver import Drivers, ProviderDriver
from agentnave.application.ports.evidence import EvidenceStore
from agentnave.application.ports.launcher import ProcessLauncher
from agentnave.application.ports.sandbox import Sandbox
from agentnave.application.ports.store import RunStore
from agentnave.application.running.no_sandbox import NoSandbox
from agentnave.domain.errors import RequestError
from agentnave.settings import SANDBOX_IS_OFF, Settings

if TYPE_CHECKING:
    from agentnave.adapters.stores.sqlite.database import Database

Environ = Mapping[str, str]

_CHECKPOINT_SECONDS = 1


def depth(environ: Environ) -> Callable[[], int]:
    return cache(lambda: nesting_depth(environ))


def may_be_nested(depth: Callable[[], int]) -> bool:
    """For start-up, which must not fail if the depth is unknown. Each start then reports that."""
    try:
        return depth() > 0
    except RequestError:
        return True


def drivers(settings: Settings) -> Drivers:
    @cache
    def driver(name: str) -> ProviderDriver:
        return build_driver(
            name, settings.args.get(name, ()), settings.acp, settings.auth.get(name)
        )

    return driver


def worktree_folder(settings: Settings, environ: Environ) -> str:
    state = environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = f"{environ.get('HOME') or os.path.expanduser('~')}/.local/state"
    return paths.resolve(settings.worktree_dir or f"{state}/agentnave/worktrees")


def active_worktree_folder(settings: Settings, environ: Environ) -> str | None:
    return worktree_folder(settings, environ) if "workspace" in settings.toolsets else None


def launcher(settings: Settings, environ: Environ, closers: AsyncExitStack) -> ProcessLauncher:
    launcher = PosixLauncher(
        environ=environ,
        binaries=settings.bin,
        allowed_roots=settings.allowed_roots,
        withheld=settings.withhold_env,
        worktrees=active_worktree_folder(settings, environ),
    )
    closers.push_async_callback(launcher.aclose)
    return launcher


def remotes(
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


def sandbox_of(settings: Settings, environ: Environ) -> Callable[[ProcessLauncher], Sandbox]:
    def sandbox(launcher: ProcessLauncher) -> Sandbox:
        if isinstance(launcher, PosixLauncher):
            own_paths = [settings.state_dir] if settings.state_dir else []
            if worktrees := active_worktree_folder(settings, environ):
                own_paths.append(f"{worktrees}/{RECORDS}")
            return KeeperSandbox(launcher, own_paths, known_sandbox_problem(settings, environ))
        off = SANDBOX_IS_OFF if settings.sandbox == "off" else None
        return (
            KeeperSandbox(launcher, (), off) if isinstance(launcher, KeeperClient) else NoSandbox()
        )

    return sandbox


def journal(settings: Settings, closers: AsyncExitStack) -> "Database | None":
    if settings.state_dir is None:
        return None
    from agentnave.adapters.stores.sqlite.opening import open_journal

    journal = open_journal(settings.state_dir)
    closers.callback(journal.close)
    return journal


def journal_state(journal: "Database | None") -> str:
    return "on" if journal else "off"


def temporary_evidence(closers: AsyncExitStack) -> TemporaryEvidence:
    closers.callback((made := TemporaryEvidence()).close)
    return made


def evidence(journal: "Database | None", temporary: TemporaryEvidence) -> EvidenceStore:
    if journal is None:
        return temporary
    from agentnave.adapters.stores.sqlite.evidence import JournalEvidence

    return JournalEvidence(journal)


def store(
    settings: Settings,
    journal: "Database | None",
    evidence: TemporaryEvidence,
    clock: Clock,
    depth: Callable[[], int],
) -> RunStore:
    if journal is None:
        return MemoryStore(on_drop=evidence.forget)
    from agentnave.adapters.stores.sqlite.store import Retention, SqliteStore

    retention = Retention(settings.keep_runs, settings.keep_days)
    store = SqliteStore(journal, retention, clock.wall)
    # A subagent's own registration may have other limits than its manager's.
    if not may_be_nested(depth):
        store.apply_retention()
    return store


def checkpoint_seconds(settings: Settings) -> float | None:
    return _CHECKPOINT_SECONDS if settings.state_dir else None
