"""What an agent says of its sessions, and the failures of opening one."""

import re

from agentnave.adapters.providers.channels.acp.steps import GiveUp, RpcCall, Steps
from agentnave.adapters.providers.common.wire import JsonObject, list_at, object_at, text_at
from agentnave.domain.failure import Failure, Reason

_MOST_PAGES = 100
_INTERNAL_ID = re.compile(r"^[_$]|[|()]")


def require_listed(session_id: str, cwd: str) -> Steps:
    """For an agent that may resume a session from anywhere, and then work in its old directory."""
    params: JsonObject = {"cwd": cwd}
    for _ in range(_MOST_PAGES):
        page = yield RpcCall("session/list", params)
        listed = ((text_at(s, "sessionId"), text_at(s, "cwd")) for s in list_at(page, "sessions"))
        if (session_id, cwd) in listed:
            return
        if not (cursor := text_at(page, "nextCursor")):
            break
        params = {"cwd": cwd, "cursor": cursor}
    raise GiveUp(no_session("The CLI does not list that session for this cwd."))


def entries_in(option: JsonObject) -> list[object]:
    """The choices of an option. They may come in groups."""
    groups = (list_at(entry, "options") or [entry] for entry in list_at(option, "options"))
    return [choice for group in groups for choice in group]


def choices_in(option: JsonObject) -> list[str]:
    """The values that an option can take."""
    return [text_at(choice, "value") for choice in entries_in(option)]


def models_in(session: JsonObject) -> dict[str, str]:
    """For each value of the model option, the model's real name.

    That is the value itself, unless it is an internal id such as `$runtime|openai|m1(openai)`.
    """
    entries = entries_in(config_option(session, "model"))
    named = ((text_at(entry, "value"), text_at(entry, "name")) for entry in entries)
    return {value: name if name and _INTERNAL_ID.search(value) else value for value, name in named}


def current_model(session: JsonObject) -> str:
    value = text_at(config_option(session, "model"), "currentValue")
    value = value or text_at(session, "models", "currentModelId")
    return models_in(session).get(value, value)


def config_option(session: JsonObject, category: str) -> JsonObject:
    options = (object_at(option) for option in list_at(session, "configOptions"))
    return next((o for o in options if category in (o.get("category"), o.get("id"))), JsonObject())


def no_session(message: str) -> Failure:
    hint = "Resume with the cwd in which the session began, or start anew without session_id."
    return Failure(Reason.SESSION_NOT_FOUND, message, hint=hint)


def bad_option(option: str, value: str) -> Failure:
    message = f"The CLI does not offer the {option} {value!r} here."
    if option == "model":
        return Failure(Reason.MODEL_NOT_FOUND, message)
    return Failure(Reason.UNKNOWN, message, hint=f"Correct or omit provider_options.{option}.")
