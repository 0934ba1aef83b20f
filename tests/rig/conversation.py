"""What the scripted model hears and says, in no API's terms."""

import uuid
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

UNCACHED_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 70, 30, 20
INPUT_TOKENS = UNCACHED_TOKENS + CACHED_TOKENS


@dataclass(frozen=True)
class UserText:
    text: str


@dataclass(frozen=True)
class ToolOutput:
    tool: str
    text: str


@dataclass(frozen=True)
class Request:
    """One call of the model. `cli` is the provider whose address it came to."""

    model: str
    tools: tuple[str, ...]
    history: tuple[UserText | ToolOutput, ...] = field(repr=False)
    system: str = field(repr=False)
    effort: str | None
    body: Json = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict[str, str], repr=False)  # lower-case names
    cli: str = ""

    @property
    def prompts(self) -> list[str]:
        """Every text sent in the user's name, oldest first, the CLI's own additions included."""
        return [entry.text for entry in self.history if isinstance(entry, UserText)]

    @property
    def tool_outputs(self) -> list[str]:
        return [entry.text for entry in self.history if isinstance(entry, ToolOutput)]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json | str  # a string for a free-form tool


@dataclass(frozen=True)
class Answer:
    text: str
    call: ToolCall | None = None

    @property
    def pieces(self) -> list[str]:
        """The text in two deltas, so that a client which fails to join them is found out."""
        middle = len(self.text) // 2
        return [piece for piece in (self.text[:middle], self.text[middle:]) if piece]


@dataclass(frozen=True)
class Failure:
    status: int
    message: str


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"
