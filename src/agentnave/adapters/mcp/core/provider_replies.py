"""What `list_providers` says of a provider."""

from dataclasses import asdict

from agentnave.adapters.mcp.tool import Json, encode, present
from agentnave.application.use_cases.queries.inspect_providers import ProviderReport
from agentnave.domain.policy import Policy
from agentnave.domain.provider import Interrupt
from agentnave.domain.text import one_line

_MOST_SHADOWED = 3


def brief(report: ProviderReport) -> Json:
    return present(
        name=report.profile.name,
        installed=report.location.path is not None,
        path=report.location.path,
        excluded=report.is_excluded or None,
        last_limit=report.last_limit and present(**asdict(report.last_limit)),
    )


def detailed(report: ProviderReport, policy: Policy, room: int) -> Json:
    profile, findings, abilities = report.profile, report.findings, report.profile.abilities
    reply = brief(report) | present(
        version=findings.version and one_line(findings.version, 80),
        tested_version=profile.tested_version,
        signed_in=findings.signed_in,
        auth_source=findings.auth_source and one_line(findings.auth_source, 80),
        options=dict(profile.options),
        access={
            level: present(
                commands=commands,
                needs=None if policy.allows(level) else f"AGENTNAVE_MAX_ACCESS={level}",
            )
            for level, commands in profile.access.items()
        },
        abilities={
            "steer": abilities.steer,
            "interrupt": abilities.interrupt,
            "switch_model": Interrupt.COMPLETE if abilities.switch_model else Interrupt.NONE,
        },
        shadowed=list(report.location.shadowed[:_MOST_SHADOWED]),
        warnings=[one_line(problem, 200) for problem in report.problems],
        hint=_hint(report),
    )
    models: list[Json] = []
    room -= len(encode(reply | {"models": models, "more_models": len(findings.models)}))
    for model in findings.models:
        entry = present(id=model.id, efforts=list(model.efforts))
        if (room := room - len(encode(entry)) - 1) < 0:
            break
        models.append(entry)
    return reply | present(models=models, more_models=len(findings.models) - len(models) or None)


def _hint(report: ProviderReport) -> str | None:
    profile = report.profile
    if report.location.path is None:
        setting = f"AGENTNAVE_BIN_{profile.name.upper()}"
        return f"Ask the user to install {profile.executable}, or to set {setting}."
    if report.findings.signed_in is False:
        return f"Ask the user to {profile.sign_in}."
    return None
