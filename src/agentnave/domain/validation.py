"""Checks on a caller's values that need nothing but the values."""

import math
import re
from collections.abc import Mapping, Sequence

from agentnave.domain import limits
from agentnave.domain.command_prefixes import Words, cover, words_of
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.provider import OptionKind, Profile
from agentnave.domain.request import OptionValue, Task

_CONTROL_OR_SURROGATE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_NO_ARGUMENT = re.compile("[\x00\ud800-\udfff]")


def check_task(task: Task, profile: Profile) -> None:
    check_prompt("prompt", task.prompt, profile)
    if task.session_id is not None:
        _check_argument("session_id", task.session_id, limits.SESSION_ID_CHARS)
    if not 0 < task.options.timeout_seconds <= limits.TIMEOUT_SECONDS:
        raise InvalidRequest(f"timeout_seconds must be above 0, at most {limits.TIMEOUT_SECONDS}")
    if task.options.label is not None:
        _check_line("label", task.options.label, limits.LABEL_CHARS)
    check_options(task.options.provider_options, profile)
    task.options.budget.check(profile.name, profile.budgets)
    verify = task.options.verify
    if len(verify) > limits.VERIFY_CHARS or verify.isspace() or _NO_ARGUMENT.search(verify):
        raise InvalidRequest(f"verify must be a command of 1 to {limits.VERIFY_CHARS} characters")
    if task.options.terminal and task.options.output_schema is not None:
        raise InvalidRequest("a terminal run takes no output_schema")
    if len(task.options.extra_dirs) > limits.EXTRA_DIRS:
        raise InvalidRequest(f"extra_dirs takes at most {limits.EXTRA_DIRS} directories")
    if len(task.options.allow_commands) > limits.PREFIXES:
        raise InvalidRequest(f"allow_commands takes at most {limits.PREFIXES} prefixes")
    for prefix in task.options.allow_commands:
        _check_prefix("allow_commands", prefix)


def check_remember(prefix: str, allow: bool, parts: Sequence[Words]) -> None:
    """`parts` are those of the command that is being answered."""
    _check_prefix("remember", prefix)
    if not allow:
        problem = "remember works only with allow true"
    elif not parts:
        problem = (
            "remember needs a plain command, with no substitution, redirection or variable, "
            "and this request is not one"
        )
    elif not any(cover([prefix], [part]) for part in parts):
        problem = "remember must be the first words of the command, or of a part of its list"
    else:
        return
    raise InvalidRequest(f"{problem}. Nothing was answered; answer again, or without remember")


def _check_prefix(name: str, prefix: str) -> None:
    try:
        words_of(prefix)
    except ValueError as error:
        raise InvalidRequest(f"{name}: {prefix[:80]!r} {error}") from None


def check_prompt(name: str, text: str, profile: Profile) -> None:
    limit = profile.prompt_bytes
    try:
        is_too_long = len(text) > limit or len(text.encode()) > limit
    except UnicodeEncodeError:
        raise InvalidRequest(f"{name} is not valid Unicode") from None
    if is_too_long:
        raise InvalidRequest(
            f"{name} is over {profile.name}'s limit of {limit} bytes; "
            "put the bulk in a file and tell the agent to read it"
        )
    if not text.strip():
        raise InvalidRequest(f"{name} must not be blank")


def check_options(options: Mapping[str, OptionValue], profile: Profile) -> None:
    for key, value in options.items():
        if (kind := profile.options.get(key)) is None:
            known = ", ".join(profile.options) or "no options"
            raise InvalidRequest(f"{profile.name} has no option {key[:80]!r}; it takes {known}")
        if not _is_of_kind(value, kind):
            raise InvalidRequest(f"provider_options.{key} must be a {kind}")
        if isinstance(value, str):
            _check_argument(f"provider_options.{key}", value, limits.OPTION_CHARS)


def _is_of_kind(value: OptionValue, kind: OptionKind) -> bool:
    if kind is OptionKind.BOOLEAN or isinstance(value, bool):
        return kind is OptionKind.BOOLEAN and isinstance(value, bool)
    if kind is OptionKind.TEXT:
        return True
    # The base contract lets a number arrive as a string.
    try:
        number = int(str(value)) if kind is OptionKind.COUNT else float(value)
        return math.isfinite(number) and number > 0
    except (ValueError, OverflowError):
        return False


def _check_argument(name: str, value: str, limit: int) -> None:
    """For a value that may end up on a command line."""
    _check_line(name, value, limit)
    if value.lstrip().startswith("-"):
        raise InvalidRequest(f'{name} must not start with "-"')


def _check_line(name: str, value: str, limit: int) -> None:
    if len(value) > limit or not value.strip() or _CONTROL_OR_SURROGATE.search(value):
        raise InvalidRequest(f"{name} must be one line of 1 to {limit} characters")
