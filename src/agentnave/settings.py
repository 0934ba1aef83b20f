"""Every setting, read and checked once. docs/settings.md describes them."""

import math
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentnave.adapters.providers.registry import BUILT_IN
from agentnave.domain import limits
from agentnave.domain.access import LEVELS, Access

PREFIX = "AGENTNAVE_"
TOOLSETS = ("team", "terminal")
WATCH_MODES = ("off", "switch", "terminal")
SMALLEST_REPLY_CHARS = 2000

_KEEPER_MARKER = "INVOCATION"
_OWN_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")

Command = tuple[str, ...]


class SettingsError(Exception):
    """A bad setting. The message is one line that names it."""


@dataclass(frozen=True, slots=True)
class Settings:
    excluded_providers: frozenset[str] = frozenset()
    max_access: Access = Access.ASK
    max_wait_seconds: float | None = None
    """None leaves it to what is known of the host."""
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
    tmux_socket: str | None = None
    watch: str = "off"
    terminal: Command | None = None
    http: tuple[str, int] | None = None
    http_token: str | None = field(default=None, repr=False)
    guidance: Mapping[str, str] = field(default_factory=dict[str, str])
    bin: Mapping[str, str] = field(default_factory=dict[str, str])
    args: Mapping[str, Command] = field(default_factory=dict[str, Command])
    acp: Mapping[str, Command] = field(default_factory=dict[str, Command])
    remote: Mapping[str, Command] = field(default_factory=dict[str, Command])
    unknown_names: tuple[str, ...] = ()
    """Variables that look like settings but are none; they deserve a warning."""

    @property
    def providers(self) -> tuple[str, ...]:
        return (*BUILT_IN, *sorted(self.acp))


def _items(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for part in text.split(",") if (item := part.strip())))


def _names(text: str) -> frozenset[str]:
    return frozenset(_items(text.lower()))


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return choices[choices.index(text.lower())]

    return parse


def _number(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            number = kind(text)
        except ValueError:
            number = math.nan
        if not least <= number <= most:
            whole = "whole " if kind is int else ""
            raise ValueError(f"expected a {whole}number from {least} to {most}")
        return number

    return parse


def _toolsets(text: str) -> frozenset[str]:
    return frozenset(map(_one_of(*TOOLSETS), _items(text)))


def _absolute_path(text: str) -> str:
    path = _with_home(text)
    if not Path(path).is_absolute():
        raise ValueError("expected an absolute path")
    return path


def _with_home(text: str) -> str:
    """Hosts pass values from JSON or TOML, so no shell has expanded `~`."""
    try:
        return str(Path(text).expanduser()) if text.startswith("~") else text
    except RuntimeError as error:
        raise ValueError("that home directory is unknown") from error


def _roots(text: str) -> tuple[str, ...]:
    # Each machine expands its own `~`.
    roots = tuple(r if r.partition("/")[0] == "~" else _absolute_path(r) for r in _items(text))
    # An empty list would mean "anywhere", which whoever set this cannot have wanted.
    if not roots:
        raise ValueError("expected at least one directory")
    return roots


def _command(text: str) -> Command:
    return tuple(shlex.split(text))


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65536):
        raise ValueError("expected [host:]port")
    return host.strip("[]") or "127.0.0.1", int(port)


FIXED: Mapping[str, Callable[[str], object]] = {
    "EXCLUDED_PROVIDERS": _names,
    "MAX_ACCESS": _one_of(*LEVELS),
    "MAX_WAIT_SECONDS": _number(float, 0.1, limits.WAIT_SECONDS),
    "ALLOWED_ROOTS": _roots,
    "MAX_CONCURRENT": _number(int, 1, 4096),
    "MAX_DEPTH": _number(int, 1, 100),
    "MAX_OUTPUT_CHARS": _number(int, SMALLEST_REPLY_CHARS, 100_000_000),
    "KEEP_WARM_SECONDS": _number(float, 0, limits.TIMEOUT_SECONDS),
    "WITHHOLD_ENV": lambda text: frozenset(_items(text)),
    "TOOLSETS": _toolsets,
    "STATE_DIR": _absolute_path,
    "KEEP_RUNS": _number(int, 1, 10_000_000),
    "KEEP_DAYS": _number(float, 0.001, 36500),
    "TMUX_SOCKET": _with_home,
    "WATCH": _one_of(*WATCH_MODES),
    "TERMINAL": _command,
    "HTTP": _address,
    "HTTP_TOKEN": str,
}
# Any user of the machine can read a command line.
FLAGS = tuple(name for name in FIXED if name != "HTTP_TOKEN")

PER_PROVIDER: Mapping[str, Callable[[str], object]] = {
    "GUIDANCE": str,
    "BIN": _with_home,
    "ARGS": _command,
}
NAMED: Mapping[str, Callable[[str], object]] = {"ACP": _command, "REMOTE": _command}


def read_settings(environ: Mapping[str, str], flags: Mapping[str, str] | None = None) -> Settings:
    """`flags` has names without the prefix, and outranks the variables. Blank means unset."""
    given = {name[len(PREFIX) :]: text for name, text in environ.items() if name.startswith(PREFIX)}
    given = {name.upper(): text.strip() for name, text in {**given, **(flags or {})}.items()}
    own_agents = {name[4:].lower() for name, text in given.items() if text and name[:4] == "ACP_"}
    values: dict[str, Any] = {family.lower(): {} for family in (*PER_PROVIDER, *NAMED)}
    unknown: list[str] = []
    for name, text in given.items():
        family, _, member = name.partition("_")
        member = member.lower()
        if not text or name == _KEEPER_MARKER:
            continue
        if name in FIXED:
            values[name.lower()] = _parse(name, text, FIXED[name])
        elif family in PER_PROVIDER and member in (*BUILT_IN, *own_agents):
            values[family.lower()][member] = _parse(name, text, PER_PROVIDER[family])
        elif family in NAMED and member:
            _check_own_name(name, member, taken=BUILT_IN if family == "ACP" else ())
            values[family.lower()][member] = _parse(name, text, NAMED[family])
        else:
            unknown.append(PREFIX + name)
    settings = Settings(**values, unknown_names=tuple(sorted(unknown)))
    _check_together(settings)
    return settings


def _parse(name: str, text: str, parse: Callable[[str], object]) -> object:
    try:
        return parse(text)
    except ValueError as error:
        # A command line may hold a key.
        shown = "" if parse is _command else f" {text[:200]!r}"
        raise SettingsError(f"Invalid {PREFIX}{name}{shown}: {error}.") from None


def _check_own_name(name: str, member: str, taken: tuple[str, ...]) -> None:
    if member in taken:
        raise SettingsError(f"Invalid {PREFIX}{name}: {member} is built in; choose another name.")
    if not _OWN_NAME.fullmatch(member):
        raise SettingsError(
            f"Invalid {PREFIX}{name}: a name is a letter, then letters, digits or _."
        )


def _check_together(settings: Settings) -> None:
    if strangers := settings.excluded_providers - set(settings.providers):
        raise SettingsError(f"Unknown {PREFIX}EXCLUDED_PROVIDERS: {', '.join(sorted(strangers))}")
    if settings.http and not settings.http_token:
        raise SettingsError(f"{PREFIX}HTTP needs {PREFIX}HTTP_TOKEN: that port runs commands.")
