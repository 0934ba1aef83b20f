"""What the use cases may know of a provider. They ask this, and never branch on its name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from agentnave.domain import limits
from agentnave.domain.access import Access

_VERSION = re.compile(r"\d{1,9}(?:\.\d{1,9})+")


class OptionKind(StrEnum):
    TEXT = "string"
    BOOLEAN = "boolean"
    COUNT = "positive integer"
    AMOUNT = "positive number"


class Commands(StrEnum):
    """Whether shell commands can run at an access level."""

    NEVER = "no"
    SANDBOXED = "sandboxed"
    ON_APPROVAL = "on approval"
    ALWAYS = "yes"
    AS_CONFIGURED = "as configured"


class Interrupt(StrEnum):
    NONE = "by restart"
    """The CLI has no interrupt, so it is stopped and resumed."""
    TURN_ONLY = "then restart"
    """The turn ends but its command lives on, so the CLI is then stopped and resumed."""
    COMPLETE = "in place"


@dataclass(frozen=True, slots=True)
class Abilities:
    steer: bool = False
    """A message can join a running turn."""
    interrupt: Interrupt = Interrupt.NONE
    switch_model: bool = False
    """A live process can change model between turns. Otherwise it is stopped and resumed."""
    resume_elsewhere: bool = False
    """A session resumed from another directory works there, with its whole history."""


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    executable: str
    """The command's usual name, or a path."""
    options: Mapping[str, OptionKind]
    access: Mapping[Access, Commands]
    """The levels that this provider can honour."""
    abilities: Abilities
    sign_in: str
    """How a person signs in, to follow "Ask the user to": "run `x login`"."""
    tested_version: str | None = None
    prompt_bytes: int = limits.PROMPT_BYTES
    shell_tool: str = "execute"
    """The `tool` of a command, in its driver's events. The default is ACP's word."""
    oldest_version: str | None = None
    """A CLI that states an older version is refused."""
    budgets: frozenset[str] = frozenset({"tool_calls"})
    """The figures of a `Budget` that it reports while a turn is running."""
    launch_budgets: frozenset[str] = frozenset()
    """Those that it must be told of at its launch, so that no other run can share its process."""
    uses_our_sandbox: bool = False
    """Its `SANDBOXED` commands run in AgentNave's sandbox, and not in one of the CLI's own."""

    @property
    def has_own_sandbox(self) -> bool:
        return not self.uses_our_sandbox and Commands.SANDBOXED in self.access.values()

    def problem_with_version(self, version: str | None) -> str | None:
        """Says that `version` is too old, if it is."""
        if is_older(version, self.oldest_version):
            shown = ".".join(map(str, _numbers_in(version)))
            return f"{self.name} {shown} is too old: {self.oldest_version} or later is needed."
        return None


def is_older(version: str | None, than: str | None) -> bool:
    """An unknown version is not, and nor is a build from source, 0.0.0."""
    found = _numbers_in(version)
    return any(found) and found < _numbers_in(than)


def _numbers_in(version: str | None) -> tuple[int, ...]:
    found = _VERSION.search(version or "")
    return tuple(map(int, f"{found[0]}.0".split(".")[:3])) if found else ()


@dataclass(frozen=True, slots=True)
class ModelInfo:
    id: str
    efforts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ProbeResult:
    """What a probe learnt without a model turn. None is "it did not say"."""

    version: str | None = None
    signed_in: bool | None = None
    auth_source: str | None = None
    models: tuple[ModelInfo, ...] = ()

    def __or__(self, later: "ProbeResult") -> "ProbeResult":
        return ProbeResult(
            later.version or self.version,
            self.signed_in if later.signed_in is None else later.signed_in,
            later.auth_source or self.auth_source,
            later.models or self.models,
        )
