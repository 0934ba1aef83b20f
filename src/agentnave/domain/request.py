"""What a manager asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from agentnave.domain.access import Access

OptionValue = str | int | float | bool
JsonSchema = Mapping[str, Any]

DEFAULT_TIMEOUT_SECONDS = 1800
LATEST_SESSION = "latest"


@dataclass(frozen=True, slots=True)
class Task:
    """A request as the caller gave it: nothing is checked or resolved yet."""

    provider: str
    prompt: str
    cwd: str
    session_id: str | None = None
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    provider_options: Mapping[str, OptionValue] | None = None
    access: Access | None = None
    output_schema: JsonSchema | None = None
    prompt_file: str | None = None
    label: str | None = None
    remote: str | None = None
    terminal: bool = False
    team_memory: bool = False


@dataclass(frozen=True, slots=True)
class Request:
    """A task that passed the guards: `cwd` is resolved, the prompt whole and `access` decided."""

    provider: str
    prompt: str
    cwd: str
    session_id: str | None = None
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    options: Mapping[str, OptionValue] = field(default_factory=dict[str, OptionValue])
    access: Access = Access.INHERIT
    output_schema: JsonSchema | None = None
    label: str | None = None
    remote: str | None = None
    terminal: bool = False

    def option(self, key: str) -> str | None:
        """The option as a CLI takes it."""
        value = self.options.get(key)
        if isinstance(value, bool):
            return "true" if value else "false"
        return None if value is None else str(value)

    def with_model(self, model: str | None) -> "Request":
        return self if model is None else replace(self, options={**self.options, "model": model})
