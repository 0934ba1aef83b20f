"""Reads and checks every setting, once. docs/settings.md describes them."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agentnave import setting_values as values
from agentnave.adapters.providers.registry import BUILT_IN, EXECUTABLES, RESERVED
from agentnave.domain import limits
from agentnave.domain.access import LEVELS, Access
from agentnave.domain.policy import Policy
from agentnave.setting_values import Command, Parser

PREFIX = "AGENTNAVE_"
TOOLSETS = ("team", "terminal", "workspace")
WATCH_MODES = ("off", "switch", "terminal")
SMALLEST_REPLY_CHARS = 2000
MOST_KEPT_RUNS = 10_000_000
MOST_KEPT_DAYS = 36500
SANDBOX_IS_OFF = f"{PREFIX}SANDBOX is off; unset it to have one"

_SET_BY_KEEPERS = ("INVOCATION", "SHELL")
_OWN_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_ANY_PREFIX = re.compile(r"\s*AGENT[_-]?NAVE?[_.-]", re.IGNORECASE)
_DISTINCT_GUARDS = ("EXCLUDED_PROVIDERS", "MAX_ACCESS", "ALLOWED_ROOTS", "WITHHOLD_ENV")
"""The guards whose names are rare enough to deserve a warning even without the prefix."""

logger = logging.getLogger("agentnave")


class SettingsError(Exception):
    """A bad setting. The message is one line that names it."""


@dataclass(frozen=True, slots=True)
class Settings:
    excluded_providers: frozenset[str] = frozenset()
    max_access: Access = Access.ASK
    approver: str = "manager"
    sandbox: str = "auto"
    allow_commands: tuple[str, ...] = ()
    max_wait_seconds: float | None = None
    """None means that the limit depends on the host."""
    allowed_roots: tuple[str, ...] = ()
    max_concurrent: int = 8
    max_depth: int = 1
    max_output_chars: int = 20000
    keep_warm_seconds: float = 0
    withhold_env: frozenset[str] = frozenset()
    toolsets: frozenset[str] = frozenset()
    state_dir: str | None = None
    keep_runs: int = 200
    keep_days: float = 14
    worktree_dir: str | None = None
    worktree_setup: str | None = None
    tmux_socket: str | None = None
    watch: str = "off"
    terminal: Command | None = None
    host_command: str | None = None
    http: tuple[str, int] | None = None
    http_token: str | None = field(default=None, repr=False)
    guidance: Mapping[str, str] = field(default_factory=dict[str, str])
    bin: Mapping[str, str] = field(default_factory=dict[str, str])
    args: Mapping[str, Command] = field(default_factory=dict[str, Command])
    acp: Mapping[str, Command] = field(default_factory=dict[str, Command])
    auth: Mapping[str, str] = field(default_factory=dict[str, str])
    remote: Mapping[str, Command] = field(default_factory=dict[str, Command])
    unknown_names: tuple[str, ...] = ()
    """Variables that look like settings but are none; they deserve a warning."""

    @property
    def providers(self) -> tuple[str, ...]:
        return (*BUILT_IN, *sorted(self.acp.keys() - BUILT_IN))

    @property
    def policy(self) -> Policy:
        return Policy(
            self.providers,
            self.excluded_providers,
            self.max_access,
            self.max_depth,
            self.allow_commands,
            person_approves=self.approver == "user",
            has_journal=self.state_dir is not None,
        )

    def executable_of(self, provider: str) -> str:
        """Unlike a driver's profile, this imports nothing."""
        return self.acp[provider][0] if provider in self.acp else EXECUTABLES[provider]

    @property
    def advice(self) -> Mapping[str, str]:
        """What replaces a built-in suggestion. None of those is meant for an operator's agent."""
        return {**dict.fromkeys(self.acp, ""), **self.guidance}


FIXED: Mapping[str, Parser] = {
    "EXCLUDED_PROVIDERS": values.provider_names,
    "MAX_ACCESS": values.one_of(*LEVELS),
    "APPROVER": values.one_of("manager", "user"),
    "SANDBOX": values.one_of("auto", "off"),
    "ALLOW_COMMANDS": values.command_prefixes,
    "MAX_WAIT_SECONDS": values.number(float, 0.1, limits.WAIT_SECONDS),
    "ALLOWED_ROOTS": values.roots,
    "MAX_CONCURRENT": values.number(int, 1, 4096),
    "MAX_DEPTH": values.number(int, 1, 100),
    "MAX_OUTPUT_CHARS": values.number(int, SMALLEST_REPLY_CHARS, 100_000_000),
    "KEEP_WARM_SECONDS": values.number(float, 0, limits.TIMEOUT_SECONDS),
    "WITHHOLD_ENV": values.variable_names,
    "TOOLSETS": values.any_of(*TOOLSETS),
    "STATE_DIR": values.absolute_path,
    "KEEP_RUNS": values.number(int, 1, MOST_KEPT_RUNS),
    "KEEP_DAYS": values.number(float, 0.001, MOST_KEPT_DAYS),
    "WORKTREE_DIR": values.absolute_path,
    "WORKTREE_SETUP": values.shell_command,
    "TMUX_SOCKET": values.tmux_socket,
    "WATCH": values.one_of(*WATCH_MODES),
    "TERMINAL": values.local_command,
    "HOST_COMMAND": values.shell_command,
    "HTTP": values.address,
    "HTTP_TOKEN": values.token,
}
# The token is no flag, because any user of the machine can read a command line.
FLAGS = tuple(name for name in FIXED if name != "HTTP_TOKEN")
LISTS = ("EXCLUDED_PROVIDERS", "WITHHOLD_ENV")
"""A repeated flag of these adds to the list, since dropping an item would open a guard."""

PER_PROVIDER: Mapping[str, Parser] = {
    "GUIDANCE": values.free_text,
    "BIN": values.executable,
    "ARGS": values.arguments,
}
NAMED: Mapping[str, Parser] = {
    "ACP": values.command,
    "AUTH": values.free_text,
    "REMOTE": values.local_command,
}

_MAY_HOLD_A_KEY = (
    "WITHHOLD_ENV",
    "HTTP_TOKEN",
    "TERMINAL",
    "WORKTREE_SETUP",
    "HOST_COMMAND",
    "BIN_",
    "ARGS_",
    "ACP_",
    "REMOTE_",
)


def read_settings(environ: Mapping[str, str], flags: Mapping[str, str] | None = None) -> Settings:
    """`flags` has names without the prefix, and outranks the variables. Blank means unset."""
    given = {name[len(PREFIX) :]: text for name, text in environ.items() if name.startswith(PREFIX)}
    given = {name.upper(): text.strip() for name, text in {**given, **(flags or {})}.items()}
    own_agents = {name[4:].lower() for name, text in given.items() if text and name[:4] == "ACP_"}
    fields: dict[str, Any] = {family.lower(): {} for family in (*PER_PROVIDER, *NAMED)}
    unknown = _with_wrong_prefix(environ, given)
    for name, text in given.items():
        family, _, member = name.partition("_")
        member = member.lower()
        if not text or name in _SET_BY_KEEPERS:
            continue
        if name in FIXED:
            fields[name.lower()] = _parse(name, text, FIXED[name], environ)
        elif family in PER_PROVIDER and member in (*BUILT_IN, *own_agents):
            fields[family.lower()][member] = _parse(name, text, PER_PROVIDER[family], environ)
        elif family in NAMED and member and (family != "AUTH" or member in own_agents):
            _check_own_name(name, member, taken=RESERVED if family == "ACP" else ())
            fields[family.lower()][member] = _parse(name, text, NAMED[family], environ)
        else:
            unknown.append(PREFIX + name)
    for name in unknown:
        if name.removeprefix(PREFIX) in (flags or {}):
            raise SettingsError(f"{name.removeprefix(PREFIX).lower()} is not a setting.")
    settings = Settings(**fields, unknown_names=tuple(sorted(unknown)))
    _check_together(settings)
    return settings


def warn_of_unknown_names(settings: Settings) -> None:
    for name in settings.unknown_names:
        advice = f" Did you mean {PREFIX}{meant}?" if (meant := _nearest_setting(name)) else ""
        logger.warning("%s is not a setting, and is ignored.%s", name, advice)


def _with_wrong_prefix(environ: Mapping[str, str], given: Mapping[str, str]) -> list[str]:
    """The variables that seem to be meant for AgentNave, but do not start with its prefix."""
    return [
        name
        for name, text in environ.items()
        if text.strip()
        and not name.startswith(PREFIX)
        and (_ANY_PREFIX.match(name) or (name in _DISTINCT_GUARDS and name not in given))
    ]


def _nearest_setting(name: str) -> str | None:
    import difflib

    typed = re.sub(r"[^A-Z]+", "_", _ANY_PREFIX.sub("", name).upper()).strip("_")
    known = (*FIXED, *(f"{family}_{each.upper()}" for family in PER_PROVIDER for each in BUILT_IN))
    same_words = [each for each in known if set(each.split("_")) == set(typed.split("_"))]
    same_start = [each for each in FIXED if each[:7] == typed[:7]]
    alike = same_words or difflib.get_close_matches(typed, known, 1, 0.75) or same_start
    return next(iter(alike), None)


def _parse(name: str, text: str, parse: Parser, environ: Mapping[str, str]) -> object:
    try:
        return parse(text, environ)
    except ValueError as error:
        shown = "" if name.startswith(_MAY_HOLD_A_KEY) else f" {text[:200]!r}"
        raise SettingsError(f"Invalid {PREFIX}{name}{shown}: {error}.") from None


def _check_own_name(name: str, member: str, taken: tuple[str, ...]) -> None:
    if member in taken:
        raise SettingsError(f"Invalid {PREFIX}{name}: {member} is built in; choose another name.")
    if not _OWN_NAME.fullmatch(member):
        raise SettingsError(
            f"Invalid {PREFIX}{name}: a name is a letter, then letters, digits or _."
        )


def _check_together(settings: Settings) -> None:
    if unknown := settings.excluded_providers - set(settings.providers):
        raise SettingsError(f"Unknown {PREFIX}EXCLUDED_PROVIDERS: {', '.join(sorted(unknown))}")
    if settings.http and not settings.http_token:
        raise SettingsError(f"{PREFIX}HTTP needs {PREFIX}HTTP_TOKEN: that port runs commands.")
