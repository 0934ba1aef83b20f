"""`agentnave-mcp --check`: shows the CLIs and the settings, and tries clean-up and the sandbox.

It calls no model.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import anyio

from agentnave.adapters.workspace.kept_worktree import WorktreeState, all_states
from agentnave.adapters.workspace.records import Records
from agentnave.adapters.workspace.transaction import all_pending
from agentnave.application.ports.sandbox import SandboxReport
from agentnave.application.use_cases.queries.inspect_providers import (
    ProviderInspector,
    ProviderReport,
)
from agentnave.commands.self_test import CleanUpReport, try_clean_up
from agentnave.container import Container, running
from agentnave.container.core import worktree_folder
from agentnave.domain.errors import RequestError
from agentnave.domain.text import one_line
from agentnave.settings import FIXED, NAMED, PER_PROVIDER, PREFIX, Settings
from agentnave.version import VERSION

_COMMANDS = ("TERMINAL", "ACP", "REMOTE")
_WHEN_UNSET = {
    "MAX_WAIT_SECONDS": "by host",
    "ALLOWED_ROOTS": "any",
    "WORKTREE_DIR": "in the state folder",
    "TMUX_SOCKET": "private",
    "TERMINAL": "found",
}


@dataclass(frozen=True, slots=True)
class CheckReport:
    text: str
    passed: bool


def check(settings: Settings, environ: Mapping[str, str]) -> CheckReport:
    # Opening the journal or the worktrees would apply their retention; a check deletes nothing.
    bare = replace(settings, state_dir=None, toolsets=frozenset())
    container = Container(settings=bare, environ=environ)
    reports, sandbox, clean_up = anyio.run(_inspect_all, container)
    usable = [report.profile.name for report in reports if _is_usable(report, settings)]
    verdict = f"Usable: {', '.join(usable)}." if usable else "No provider is usable."
    if not clean_up.holds:
        verdict += " Clean-up does not fully hold on this machine."
    try:
        if container.depth()() >= settings.max_depth:
            verdict += f" This shell is a subagent's, so {PREFIX}MAX_DEPTH forbids starts from it."
    except RequestError:
        usable, verdict = [], "Nothing can start, because processes cannot be listed."
    lines = [
        f"AgentNave {VERSION}",
        "",
        "Providers",
        *(f"  {line}" for report in reports for line in _provider_lines(report, settings)),
        "",
        "Clean-up",
        *(f"  {line}" for line in clean_up.lines),
        "",
        "Sandbox",
        *(f"  {line}" for line in _sandbox_lines(sandbox)),
        "",
        *_terminal_lines(settings, container),
        *_worktree_lines(worktree_folder(settings, environ)),
        f"Settings ({PREFIX}...)",
        *(f"  {name:<20} {value}" for name, value in _settings(settings)),
        "",
        verdict,
    ]
    return CheckReport(container.redactor().mask_known("\n".join(lines) + "\n"), bool(usable))


async def _inspect_all(
    container: Container,
) -> tuple[list[ProviderReport], SandboxReport, CleanUpReport]:
    reports: dict[str, ProviderReport] = {}
    clean_up: CleanUpReport | None = None

    async def inspect(inspector: ProviderInspector, name: str) -> None:
        reports[name] = await inspector.inspect(name)

    async with running(container) as services:
        reports |= {report.profile.name: report for report in await services.inspector.locate_all()}
        async with anyio.create_task_group() as group:
            for name in services.policy.permitted:
                group.start_soon(inspect, services.inspector, name)
            clean_up = await try_clean_up(container.machines().get(None).launcher)
        assert clean_up, "only a cancel of the group could skip it"
        return list(reports.values()), await services.inspector.sandbox(), clean_up


def _sandbox_lines(sandbox: SandboxReport) -> list[str]:
    if sandbox.mechanism:
        return [
            f"{sandbox.mechanism} passed its trial, so read_only and edit run commands",
            "a command could write in its folder, but not outside it or in .git,",
            "and could neither read a hidden key nor reach a port or a socket",
        ]
    return ["none, so at read_only and edit only codex runs commands", f"cause: {sandbox.problem}"]


def _terminal_lines(settings: Settings, container: Container) -> list[str]:
    if "terminal" not in settings.toolsets:
        return []
    try:
        container.multiplexer().check()
    except RequestError as error:
        return ["Terminal", f"  {str(error).partition('. ')[0]}", ""]
    return ["Terminal", "  tmux is installed, and new enough", ""]


def _worktree_lines(folder: str) -> Iterator[str]:
    place = Records(folder)
    lines = [line for state in all_states(place) for line in _about_worktree(state)]
    try:
        cut_short = [f"An apply or undo in {note.root}" for note in all_pending(place)]
        lines += (
            f"{what} has not ended. The next call for that folder settles it." for what in cut_short
        )
    except RequestError as error:
        lines.append(str(error))
    if lines:
        yield from ("Worktrees", *(f"  {line}" for line in lines), "")


def _about_worktree(state: WorktreeState) -> Iterator[str]:
    if not (state.runs and os.path.isdir(state.path)):
        return
    work = "work that was not applied" if state.unapplied_runs else "what apply left out"
    if state.is_unchecked or state.unwatched_until:
        work = "a live run, or what one left when its server ended"
    yield state.path
    yield f"  a copy of {state.origin}, last used on {date.fromtimestamp(state.used_at)}"
    yield f"  It holds {work}. With {PREFIX}TOOLSETS=workspace, have your agent call"
    yield f'  resolve_changes(invocation_id="{state.runs[-1]}", action="apply"), or "discard".'


def _is_usable(report: ProviderReport, settings: Settings) -> bool:
    """Whether the CLI runs, is new enough and is signed in. One that cannot tell counts as so."""
    if report.is_excluded or report.location.path is None:
        return False
    findings = report.findings
    if report.profile.problem_with_version(findings.version):
        return False
    # An operator's ACP agent need not tell its version. A built-in CLI that does not is broken.
    may_be_silent = report.profile.name in settings.acp and not report.problems
    runs = bool(findings.version or findings.signed_in) or may_be_silent
    return runs and findings.signed_in is not False


def _provider_lines(report: ProviderReport, settings: Settings) -> Iterator[str]:
    state, *details = _facts(report, settings)
    yield f"{report.profile.name:<12} {state}"
    yield from (f"{'':<12} {detail}" for detail in details)


def _facts(report: ProviderReport, settings: Settings) -> Iterator[str]:
    profile, findings, path = report.profile, report.findings, report.location.path
    if report.is_excluded:
        yield "excluded"
        return
    if path is None:
        setting = f"{PREFIX}BIN_{profile.name.upper()}"
        if profile.name in settings.bin:
            yield f"not installed where {setting} says: correct that, or unset it"
        else:
            yield f"not installed: install {profile.executable}, or set {setting}"
        return
    version = one_line(findings.version or "gave no version", 80)
    if profile.tested_version and profile.tested_version not in version:
        version += f" (tested with {profile.tested_version})"
    source = f" ({one_line(findings.auth_source, 80)})" if findings.auth_source else ""
    sign_in = {
        True: f"signed in{source}",
        False: f"not signed in: {profile.sign_in}",
        None: "sign-in state unknown",
    }
    yield f"{version}, {sign_in[findings.signed_in]}"
    yield path
    if problem := profile.problem_with_version(findings.version):
        yield f"problem: {problem}"
    yield from (f"hides {other}" for other in report.location.shadowed)
    yield from (f"problem: {one_line(problem, 200)}" for problem in report.problems)


def _settings(settings: Settings) -> Iterator[tuple[str, str]]:
    for name in FIXED:
        yield name, _shown(name, getattr(settings, name.lower()))
    for family in (*PER_PROVIDER, *NAMED):
        for member, value in sorted(getattr(settings, family.lower()).items()):
            yield f"{family}_{member.upper()}", _shown(family, value)


def _shown(name: str, value: Any) -> str:
    """A setting's value as text. A command's arguments are only counted, as they may hold a key."""
    if value is None or value in ((), frozenset()):
        return _WHEN_UNSET.get(name, "none")
    if name in ("HTTP_TOKEN", "WORKTREE_SETUP", "HOST_COMMAND"):
        return "set"
    if name == "HTTP":
        return "{}, port {}".format(*value)
    if name == "ARGS":
        return f"arguments, not shown: {len(value)}"
    if name in _COMMANDS:
        return value[0] + (f"; arguments, not shown: {len(value) - 1}" if value[1:] else "")
    if isinstance(value, str):
        return value
    return f"{value:.10g}" if isinstance(value, int | float) else ", ".join(sorted(value))
