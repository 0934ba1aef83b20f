"""`list_providers`, which says what is installed and what one CLI can do."""

from functools import partial
from typing import Annotated

from agentnave.adapters.mcp.arguments import (
    Arguments,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.fitting import how_many_fit
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.shortening import (
    Always,
    Whole,
)
from agentnave.adapters.mcp.tool import (
    READS,
    AnyTool,
    Tool,
)
from agentnave.application.ports.sandbox import SandboxReport
from agentnave.application.services import Services
from agentnave.application.use_cases.queries.inspect_providers import ProviderReport
from agentnave.domain.policy import Policy
from agentnave.domain.provider import Commands, Interrupt
from agentnave.domain.text import one_line

_MOST_SHADOWED = 3
_SHORT_LINE = Always(partial(one_line, limit=80))


class ProvidersArguments(Arguments):
    provider: str | None = None


class LastLimitReply(Reply):
    reason: str
    seconds_ago: int
    retry_after_seconds: int | None = None


class AccessReply(Reply):
    commands: str
    needs: str | None = None
    """The setting that would allow this level."""


class AbilitiesReply(Reply):
    steer: bool
    interrupt: str
    switch_model: str


class ModelReply(Reply):
    id: Annotated[str, Whole()]
    efforts: Annotated[tuple[str, ...], Whole()] = ()


def _short_lines(texts: list[str]) -> list[str]:
    return [one_line(text, 200) for text in texts]


class ProviderReply(Reply):
    name: str
    installed: bool
    path: Annotated[str | None, Whole()] = None
    excluded: bool = False
    last_limit: LastLimitReply | None = None
    # The other fields are sent only when the caller names a provider.
    version: Annotated[str | None, _SHORT_LINE] = None
    tested_version: str | None = None
    oldest_version: str | None = None
    signed_in: bool | None = None
    auth_source: Annotated[str | None, _SHORT_LINE] = None
    options: Annotated[dict[str, str] | None, Whole()] = None
    access: Annotated[dict[str, AccessReply] | None, Whole()] = None
    budgets: Annotated[tuple[str, ...], Whole()] = ()
    abilities: AbilitiesReply | None = None
    shadowed: Annotated[tuple[str, ...], Whole()] = ()
    warnings: Annotated[tuple[str, ...], Always(_short_lines)] = ()
    hint: Annotated[str | None, Whole()] = None
    models: Annotated[tuple[ModelReply, ...], Whole()] = ()
    more_models: int = 0


class ProvidersReply(Reply):
    providers: Annotated[list[ProviderReply], Whole()]
    sandbox: Annotated[str | None, Always(partial(one_line, limit=500))] = None


def list_providers_tool(services: Services) -> AnyTool:
    async def list_providers(given: ProvidersArguments, caller: Caller) -> ProvidersReply:
        sandbox = await services.inspector.sandbox()
        if given.provider is None:
            return _all_in_brief(await services.inspector.locate_all(), sandbox, caller.room)
        report = await services.inspector.inspect(given.provider)
        return _one_in_detail(report, sandbox, services.policy, caller.room)

    return Tool(
        name="list_providers",
        title="List providers",
        description="See which CLIs are installed. Name one for its sign-in state, models, "
        "efforts, options, access levels and abilities. Costs no model turn.",
        arguments=ProvidersArguments,
        reply=ProvidersReply,
        annotations=READS,
        handler=list_providers,
    )


def _sandbox_line(sandbox: SandboxReport) -> str:
    without = "None, so at read_only and edit only codex runs commands"
    return sandbox.mechanism or f"{without}: {sandbox.problem}."


def _all_in_brief(
    reports: list[ProviderReport], sandbox: SandboxReport, room: int
) -> ProvidersReply:
    """Every provider is listed. Their paths are left out if that is needed to fit."""
    entries = [_brief(report) for report in reports]
    line = _sandbox_line(sandbox)
    if how_many_fit(entries, ProvidersReply(providers=[], sandbox=line), room) < len(entries):
        entries = [ProviderReply.of(entry, path=None) for entry in entries]
    return ProvidersReply(providers=entries, sandbox=line)


def _one_in_detail(
    report: ProviderReport, sandbox: SandboxReport, policy: Policy, room: int
) -> ProvidersReply:
    """The models that do not fit are only counted."""
    entry = _detailed(report, sandbox, policy)
    line = _sandbox_line(sandbox) if report.profile.uses_our_sandbox else None
    models = [ModelReply.of(model) for model in report.findings.models]

    def reply_with(count: int) -> ProvidersReply:
        shown = ProviderReply.of(entry, models=models[:count], more_models=len(models) - count)
        return ProvidersReply(providers=[shown], sandbox=line)

    return reply_with(how_many_fit(models, reply_with(0), room - len(',"models":[]')))


def _brief(report: ProviderReport) -> ProviderReply:
    return ProviderReply.of(
        report,
        name=report.profile.name,
        installed=report.location.path is not None,
        path=report.location.path,
        excluded=report.is_excluded,
    )


def _detailed(report: ProviderReport, sandbox: SandboxReport, policy: Policy) -> ProviderReply:
    profile, findings, abilities = report.profile, report.findings, report.profile.abilities
    lacks_sandbox = profile.uses_our_sandbox and not sandbox.mechanism
    return ProviderReply.of(
        _brief(report),
        version=findings.version,
        tested_version=profile.tested_version,
        oldest_version=profile.oldest_version,
        signed_in=findings.signed_in,
        auth_source=findings.auth_source,
        options=profile.options,
        access={
            level: AccessReply(
                commands=Commands.NEVER
                if lacks_sandbox and commands is Commands.SANDBOXED
                else commands,
                needs=None if policy.allows(level) else f"AGENTNAVE_MAX_ACCESS={level}",
            )
            for level, commands in profile.access.items()
        },
        budgets=sorted(profile.budgets),
        abilities=AbilitiesReply.of(
            abilities,
            switch_model=Interrupt.COMPLETE if abilities.switch_model else Interrupt.NONE,
        ),
        shadowed=report.location.shadowed[:_MOST_SHADOWED],
        warnings=report.problems,
        hint=_hint(report),
    )


def _hint(report: ProviderReport) -> str | None:
    profile = report.profile
    if report.location.path is None:
        setting = f"AGENTNAVE_BIN_{profile.name.upper()}"
        return f"Ask the user to install {profile.executable}, or to set {setting}."
    if problem := profile.problem_with_version(report.findings.version):
        return f"{problem} Ask the user to update it."
    if report.findings.signed_in is False:
        return f"Ask the user to {profile.sign_in}."
    return None
