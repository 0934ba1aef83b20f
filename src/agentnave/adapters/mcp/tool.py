"""What a tool is: an argument model, a reply model, and a handler from one to the other."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from mcp import types

from agentnave.adapters.mcp.arguments import Arguments
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.hidden import how_to_have
from agentnave.adapters.mcp.reply import Json, Reply
from agentnave.adapters.mcp.schema import input_schema, output_schema
from agentnave.adapters.mcp.waiting.wait import Wait
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.text import one_line

A = TypeVar("A", bound=Arguments)
R = TypeVar("R", bound=Reply)


def hints(
    *,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    open_world: bool = False,
) -> types.ToolAnnotations:
    """A tool's annotations, from which a host decides whether to ask the user before a call."""
    return types.ToolAnnotations(
        read_only_hint=read_only,
        destructive_hint=destructive,
        idempotent_hint=idempotent,
        open_world_hint=open_world,
    )


READS = hints(read_only=True, idempotent=True)
ACTS = hints(destructive=True, open_world=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool(Generic[A, R]):
    name: str
    title: str
    description: str
    """Tells a model when to use the tool, and what to do next. `offer.py` fills in a `$name`."""
    arguments: type[A]
    reply: type[R]
    annotations: types.ToolAnnotations
    handler: Callable[[A, Caller], Awaitable[R | Wait[R]]]

    def describe(self) -> Json:
        """The tool's entry in `tools/list`, before `offer.py` fits it to the settings."""
        return {
            "name": self.name,
            "title": self.title,
            "description": self.description,
            "inputSchema": input_schema(self.arguments),
            "outputSchema": output_schema(self.reply),
            "annotations": self.annotations.model_dump(by_alias=True, exclude_none=True),
        }

    async def call(
        self, given: Mapping[str, Any], caller: Caller, hidden: Mapping[str, str]
    ) -> R | Wait[R]:
        """Checks the arguments and runs the handler. `hidden` are those that are not offered."""
        refuse_unknown_arguments(self.name, given, self.arguments.model_fields, hidden)
        return await self.handler(self.arguments.checked(given), caller)


AnyTool = Tool[Any, Any]


def refuse_unknown_arguments(
    taker: str, given: Iterable[str], declared: Iterable[str], hidden: Mapping[str, str]
) -> None:
    """`taker` is what the refusal calls the tool or the task."""
    offered = [name for name in declared if name not in hidden]
    if unknown := [name for name in given if name not in offered]:
        raise InvalidRequest(
            f"{taker} has no argument {one_line(', '.join(unknown), 200)}; "
            f"it takes {', '.join(offered)}{how_to_have(unknown, hidden)}"
        )
