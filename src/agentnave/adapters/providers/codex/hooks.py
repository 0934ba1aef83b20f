"""The user's and the project's hooks: which of them a level turns off, and what they stop."""

from collections.abc import Iterable
from pathlib import Path

from agentnave.adapters.providers.common.wire import JsonObject, list_at, object_at, text_at
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.text import one_line

PROMPT_REJECTED = Failure(
    Reason.REFUSED,
    "Codex did not send the prompt to the model. A hook does that when it rejects a prompt.",
    hint='read_agent(view="screen") shows the reason. Start anew in other words, or ask the user.',
)
# After these, Codex goes on with the turn or already has its answer.
_HARMLESS_EVENTS = ("permissionRequest", "postToolUse", "stop", "subagentStop")


def hooks_to_turn_off(listing: JsonObject) -> list[str]:
    """The keys of the hooks in a `hooks/list` reply that could widen a level.

    A `PermissionRequest` hook can approve a call in our place. A project's hook runs outside the
    sandbox, and its script is a file that the model may edit.
    """
    return [
        text_at(hook, "key")
        for folder in list_at(listing, "data")
        for hook in list_at(folder, "hooks")
        if text_at(hook, "eventName") == "permissionRequest" or text_at(hook, "source") == "project"
    ]


def hooks_to_turn_off_in(config: JsonObject, codex_home: Path) -> list[str]:
    """The same from the user's config, which has the key of every hook that the user trusts.

    A key is the hook's file or plugin, its event and its position, joined by colons.
    """
    own_files = (f"{codex_home}/", f"{codex_home.resolve()}/")
    return [
        key
        for key in object_at(config, "hooks", "state")
        if ":permission_request:" in key or ("/.codex/" in key and not key.startswith(own_files))
    ]


def config_without(keys: Iterable[str]) -> JsonObject:
    states = {key: {"enabled": False} for key in keys}
    return {"hooks.state": states} if states else {}


def objection_of(run: JsonObject) -> str | None:
    """Names the hook of a `hook/completed` notification and its reason, if it stopped something."""
    event = text_at(run, "eventName")
    if text_at(run, "status") not in ("blocked", "stopped") or event in _HARMLESS_EVENTS:
        return None
    reason = " ".join(text_at(entry, "text") for entry in list_at(run, "entries"))
    name = f"{event[:1].upper()}{event[1:]} hook in {text_at(run, 'sourcePath')}"
    return f"{name}: {one_line(reason, 200) or 'no reason given'}"


def stopped_by(objection: str) -> Failure:
    return Failure(
        Reason.REFUSED,
        f"The turn was stopped by the {objection}",
        hint="Reword the prompt if the hook's reason allows, or ask the user about that hook.",
    )
