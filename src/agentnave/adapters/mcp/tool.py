"""What a tool is: an argument model, a reply schema, and a handler between them."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

import anyio
from mcp import types
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from agentnave.application.use_cases.queries.wait import OnProgress
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.text import one_line

Json = dict[str, Any]

_MOST_PROBLEMS = 4


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


def _decode_if_text(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


MaybeEncoded = BeforeValidator(_decode_if_text)
"""Some hosts send an object or a list as a string of JSON."""

A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True, slots=True)
class Caller:
    """What a handler knows of its caller."""

    client: str
    room: int
    """The most characters that the reply may take."""
    max_wait_seconds: float
    on_progress: OnProgress | None = None
    began: float = field(default_factory=anyio.current_time)

    def seconds_to_wait(self, asked: float) -> float:
        """The host's time-out covers the whole call, also what came before the wait."""
        return min(asked, self.max_wait_seconds - (anyio.current_time() - self.began))


def hints(
    *,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    open_world: bool = False,
) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=read_only,
        destructive_hint=destructive,
        idempotent_hint=idempotent,
        open_world_hint=open_world,
    )


READS = hints(read_only=True, idempotent=True)
ACTS = hints(destructive=True, open_world=True)


@dataclass(frozen=True, slots=True)
class Tool(Generic[A]):
    name: str
    title: str
    description: str
    arguments: type[A]
    reply_schema: Json
    annotations: types.ToolAnnotations
    handler: Callable[[A, Caller], Awaitable[Json]]
    tailored: Mapping[str, Json | None] = field(default_factory=dict[str, Json | None])
    """Additions to arguments' schemas that depend on the settings; None withdraws the argument."""

    def describe(self) -> types.Tool:
        schema = flat_schema(self.arguments)
        for name, additions in self.tailored.items():
            if additions is None:
                del schema["properties"][name]
            else:
                schema["properties"][name] |= additions
        return types.Tool(
            name=self.name,
            title=self.title,
            description=self.description,
            input_schema=schema,
            output_schema=self.reply_schema,
            annotations=self.annotations,
        )

    async def call(self, given: Mapping[str, Any], call: Caller) -> Json:
        offered = [n for n in self.arguments.model_fields if self.tailored.get(n, {}) is not None]
        if unknown := [name for name in given if name not in offered]:
            raise InvalidRequest(
                f"{self.name} has no argument {one_line(', '.join(unknown), 200)}; "
                f"it takes {', '.join(offered)}"
            )
        return await self.handler(validated(self.arguments, given), call)


AnyTool = Tool[Any]


def validated(model: type[A], given: Mapping[str, Any]) -> A:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = [
            one_line(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}", 200)
            for problem in error.errors(include_url=False, include_input=False)
        ]
        raise InvalidRequest("; ".join(problems[:_MOST_PROBLEMS])) from None


def flat_schema(model: type[Arguments]) -> Json:
    """The model's schema without references, titles or null branches: hosts pay for each word."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def flatten(node: Json) -> Json:
        branches = [branch for branch in node.get("anyOf", ()) if branch != {"type": "null"}]
        if len(branches) == 1:
            node = branches[0] | {key: value for key, value in node.items() if key != "anyOf"}
        if reference := node.pop("$ref", None):
            node = definitions[reference.rpartition("/")[2]] | {"description": None} | node
        flat = {key: value for key, value in node.items() if key != "title" and value is not None}
        if "properties" in flat:
            flat["properties"] = {name: flatten(sub) for name, sub in flat["properties"].items()}
        if isinstance(flat.get("items"), dict):
            flat["items"] = flatten(cast(Json, flat["items"]))
        if flat.get("additionalProperties") is True:
            del flat["additionalProperties"]
        return flat

    return flatten(schema | {"description": None})


def encode(reply: object) -> str:
    """A reply as the text that is sent, and whose length is bounded."""
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def present(**fields: object) -> Json:
    """Only the fields that apply."""
    return {name: value for name, value in fields.items() if value not in (None, (), [])}
