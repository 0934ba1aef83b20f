"""`start_agents`, of the `team` toolset."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, cast

from pydantic import Field

from agentnave.adapters.mcp.core.arguments import TaskArguments
from agentnave.adapters.mcp.core.reply_schemas import COUNT, TEXT, list_of, record
from agentnave.adapters.mcp.tool import (
    ACTS,
    AnyTool,
    Arguments,
    Caller,
    Json,
    MaybeEncoded,
    Tool,
    encode,
    flat_schema,
    validated,
)
from agentnave.application.team.batch import BatchStarter
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.redaction import Redactor
from agentnave.domain.request import Task
from agentnave.domain.text import json_size, prefix_within

_MOST_TASKS = 100
# Every task must have room in the reply, for its id or for enough of its error.
_CHARS_A_TASK = 200


class BatchArguments(Arguments):
    tasks: Annotated[list[Any], MaybeEncoded] = Field(
        min_length=1, description="Each has start_agent's arguments, without the wait."
    )
    defaults: Annotated[dict[str, Any], MaybeEncoded] | None = Field(
        None, description="For all tasks. A task's own value replaces one whole; null clears it."
    )


def batch_tool(
    batch: BatchStarter, redactor: Redactor, tailoring: Mapping[str, Json | None], room: int
) -> AnyTool:
    most = min(_MOST_TASKS, room // _CHARS_A_TASK)
    properties = {
        name: {key: value for key, value in (schema | extra).items() if key in ("type", "enum")}
        for name, schema in flat_schema(TaskArguments)["properties"].items()
        if (extra := tailoring.get(name, {})) is not None
    }

    def task_from(defaults: Json, entry: object) -> Task:
        if not isinstance(entry, dict):
            raise InvalidRequest('a task must be an object, such as {"prompt": "..."}')
        merged = defaults | cast(Json, entry)
        if unknown := [name for name in merged if name not in properties]:
            raise InvalidRequest(
                f"a task has no argument {unknown[0][:80]}; it takes {', '.join(properties)}"
            )
        given = {name: value for name, value in merged.items() if value is not None}
        return validated(TaskArguments, given).task()

    async def start(given: BatchArguments, call: Caller) -> Json:
        if len(given.tasks) > most:
            raise InvalidRequest(f"one call starts at most {most} tasks; split them")
        tasks = [partial(task_from, given.defaults or {}, entry) for entry in given.tasks]
        entries = [
            {"invocation_id": outcome}
            if isinstance(outcome, str)
            else {"error": redactor.mask_known(str(outcome))}
            for outcome in await batch.start(call.client, tasks)
        ]
        return _fitted(entries, call.room)

    shape = {"type": "object", "properties": properties}
    return Tool(
        "start_agents",
        "Start several subagents",
        "Start many tasks in one call. agents has, in the same order, each one's invocation_id or "
        "its own error; the others start regardless, so retry only those that failed. Then call "
        "wait_agents.",
        BatchArguments,
        record({"agents": list_of(record({}, invocation_id=TEXT, error=TEXT)), "started": COUNT}),
        ACTS,
        start,
        {"tasks": {"items": shape, "maxItems": most}, "defaults": shape},
    )


def _fitted(entries: list[dict[str, str]], room: int) -> Json:
    failed = [entry for entry in entries if "error" in entry]
    reply = {"agents": entries, "started": len(entries) - len(failed)}
    spare = room - len(encode(reply)) + sum(json_size(entry["error"]) for entry in failed)
    for index, entry in enumerate(sorted(failed, key=lambda entry: len(entry["error"]))):
        share, text = spare // (len(failed) - index), entry["error"]
        if json_size(text) > share:
            # The way out is at an error's end.
            tail = prefix_within(text[::-1], share // 3)[::-1]
            entry["error"] = f"{prefix_within(text, share - share // 3 - 1)}…{tail}"
        spare -= json_size(entry["error"])
    return reply
