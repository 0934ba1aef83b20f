"""What the scripted model hears and says, in no API's terms."""

import uuid
from dataclasses import dataclass, field
from enum import Enum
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


class Stop(Enum):
    """Why an answer ends, if not because the model has finished."""

    LIMIT = "the limit of output tokens"
    FILTER = "a content filter"
    DROP = "the response ends properly, but before any finish reason"
    CUT = "the connection closes in the middle of the response"


@dataclass(frozen=True)
class Answer:
    text: str
    call: ToolCall | None = None
    thinking: str = ""
    stop: Stop | str | None = None  # a string is a finish reason in the API's own words
    input_tokens: int = INPUT_TOKENS  # the cached ones included
    parallel_calls: tuple[ToolCall, ...] = ()

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return (self.call, *self.parallel_calls) if self.call else ()

    @property
    def is_broken_off(self) -> bool:
        return self.stop in (Stop.DROP, Stop.CUT)

    def finish_reason(self, usual: str, *, limit: str, filtered: str) -> str:
        """The API's word for this ending, given its words for the known ones."""
        if isinstance(self.stop, str):
            return self.stop
        return {Stop.LIMIT: limit, Stop.FILTER: filtered}.get(self.stop, usual)

    @property
    def pieces(self) -> list[str]:
        """The text in two deltas, so that a client which fails to join them is found out."""
        middle = len(self.text) // 2
        return [piece for piece in (self.text[:middle], self.text[middle:]) if piece]


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    retry_after: int | None = None  # seconds
    body: str | None = None  # sent in place of the API's own error document
    headers: tuple[tuple[str, str], ...] = ()


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"
