"""Fits a request to its machine: resolves `extra_dirs`, and finds out what sandbox it gets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from agentnave.application.ports.sandbox import PrivatePaths, Sandbox
from agentnave.application.running.machines import Machine
from agentnave.domain.access import Access
from agentnave.domain.command_prefixes import Words, cover
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.policy import Policy
from agentnave.domain.protected_paths import is_protected
from agentnave.domain.provider import Profile
from agentnave.domain.request import Request
from agentnave.domain.sandbox import Confinement, away_from, is_within

ShellParser = Callable[[str], Sequence[Words]]
"""The simple commands in a command, or none if it is not plain."""


async def confine(
    request: Request, profile: Profile, machine: Machine, policy: Policy
) -> tuple[Request, list[str]]:
    """The request with its `Confinement`, and the warnings for its result."""
    folders = [
        (await machine.launcher.resolve_directory(folder, "extra_dirs item")).path
        for folder in request.options.extra_dirs
    ]
    folders = [folder for folder in dict.fromkeys(folders) if folder != request.cwd]
    if request.access in (Access.FULL, Access.INHERIT):
        return request.with_options(extra_dirs=tuple(folders)), []

    if "/" in folders:
        raise InvalidRequest("extra_dirs cannot hold /; name narrower directories")
    paths = await machine.sandbox.private_paths()
    private = away_from(request.cwd, (*paths.protected, *paths.hidden))
    closed = [folder for folder in folders if _is_closed(folder, private)]
    writable = (request.cwd, *(folder for folder in folders if folder not in closed))
    warnings = [f"extra_dirs item {folder} is protected, so it was left out." for folder in closed]

    needs_sandbox = request.access is not Access.ASK or bool(request.options.allow_commands)
    no_sandbox = await _why_no_sandbox(profile, machine) if needs_sandbox else None
    approved = policy.approved_for(request.options, no_sandbox)
    if no_sandbox and request.access is Access.ASK:
        warnings.append(f"allow_commands ran with no sandbox: {no_sandbox}.")
    elif no_sandbox and profile.uses_our_sandbox:
        warnings.append(f"No command can run at this level, as there is no sandbox: {no_sandbox}.")
    protects_itself = profile.has_own_sandbox and request.access is not Access.READ_ONLY
    confinement = Confinement(
        has_sandbox=needs_sandbox and profile.uses_our_sandbox and not no_sandbox,
        off_limits=tuple(p for p in private if any(is_within(p, root) for root in writable)),
        hidden=_to_hide(paths, request.cwd) if profile.has_own_sandbox else (),
        protected=await machine.sandbox.protected_in(writable) if protects_itself else (),
        approved_commands=approved,
    )
    return replace(request.with_options(extra_dirs=writable[1:]), confinement=confinement), warnings


async def confine_verify(
    request: Request, machine: Machine, policy: Policy, parts_of: ShellParser
) -> Request:
    """Decides where the check runs. It is AgentNave's own command, so no CLI's sandbox has it."""
    if request.access is not Access.FULL:
        parts = parts_of(request.options.verify)
        full = ', use access "full"' if policy.allows(Access.FULL) else ""
        instead = f"Omit verify{full}"
        if await gets_sandbox(parts, machine.sandbox, policy, name="verify", instead=instead):
            return request
    return replace(request, confinement=replace(request.confinement, sandboxes_verify=False))


async def gets_sandbox(
    parts: Sequence[Words], sandbox: Sandbox, policy: Policy, *, name: str, instead: str
) -> bool:
    """For a command of AgentNave's own. With no sandbox, only an approved one is not refused."""
    problem = (await sandbox.report()).problem
    if problem is not None and not cover(policy.approved_commands, parts):
        raise InvalidRequest(
            f"{name} needs a sandbox, and there is none: {problem}. {instead}, or ask the user to "
            "add its command to AGENTNAVE_ALLOW_COMMANDS"
        )
    return problem is None


async def _why_no_sandbox(profile: Profile, machine: Machine) -> str | None:
    if profile.uses_our_sandbox:
        return (await machine.sandbox.report()).problem
    return None if profile.has_own_sandbox else f"{profile.name}'s commands cannot be put in one"


def _to_hide(paths: PrivatePaths, cwd: str) -> tuple[str, ...]:
    return away_from(cwd, paths.existing_hidden)


def _is_closed(folder: str, private: tuple[str, ...]) -> bool:
    return is_protected(PurePosixPath(folder).parts) or any(is_within(folder, p) for p in private)
