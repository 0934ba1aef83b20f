"""What to do next, for each way in which a run can go wrong."""

from agentnave.domain.access import LEVELS, Access
from agentnave.domain.failure import Reason
from agentnave.domain.provider import Profile

_HINTS = {
    Reason.NOT_SIGNED_IN: "Ask the user to {sign_in}, then retry; or use another provider.",
    Reason.REFUSED: "The model declined. Reword the task, or use another provider.",
    Reason.RATE_LIMITED: "Retry shortly with fewer runs at once, or use another provider.",
    Reason.QUOTA_EXHAUSTED: "Use another provider, or retry once the limit resets.",
    Reason.PROVIDER_UNAVAILABLE: "Retry later, or use another provider.",
    Reason.MODEL_NOT_FOUND: 'Retry with a model from list_providers(provider="{name}").',
    Reason.SESSION_NOT_FOUND: (
        "Check the session_id, provider and cwd; or start afresh, without session_id."
    ),
    Reason.LIMIT_REACHED: "Raise the limit or narrow the task; send_agent continues the session.",
    Reason.SCHEMA_MISMATCH: (
        "The raw answer is in output. Ask for a correction with send_agent, which keeps the schema."
    ),
    Reason.EMPTY_ANSWER: "See what it did with read_agent, then ask again with send_agent.",
    Reason.CLI_MISMATCH: (
        "Check provider_options; if they are right, ask the user to install {tested}."
    ),
    Reason.CRASHED: 'See read_agent(view="stderr"), check cwd for half-done work, then retry.',
    Reason.NOT_INSTALLED: "Use another provider, or ask the user to install {executable}.",
    Reason.UNKNOWN: "See the message and read_agent, then retry or use another provider.",
}
_LEVEL_WORDS = {
    Access.EDIT: '"edit" (files only)',
    Access.ASK: '"ask" (you approve each action)',
    Access.FULL: '"full" (needs AGENTNAVE_MAX_ACCESS=full)',
}


def hint_for(reason: Reason, profile: Profile, access: Access) -> str:
    if reason is Reason.PERMISSION_DENIED:
        return _how_to_allow(profile, access)
    tested = profile.tested_version
    return _HINTS[reason].format(
        name=profile.name,
        executable=profile.executable,
        sign_in=profile.sign_in,
        tested=f"{profile.name} {tested}, the version tested" if tested else "another version",
    )


def _how_to_allow(profile: Profile, access: Access) -> str:
    if access is Access.ASK:
        return "If the answer is incomplete, continue with send_agent and allow what it asks for."
    wider = [
        _LEVEL_WORDS[level]
        for level in LEVELS[1:]
        if level in profile.access and (access is Access.INHERIT or level.exceeds(access))
    ]
    if not wider:
        return f"{profile.name}'s own settings deny this; ask the user to change them."
    return f"To allow that, continue with send_agent and access {' or '.join(wider)}."
