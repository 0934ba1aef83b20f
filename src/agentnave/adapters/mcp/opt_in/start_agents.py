"""`start_agents`, of the `team` toolset, which starts many tasks in one call."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, cast

from pydantic import Field

from agentnave.adapters.mcp.arguments import (
    Arguments,
    InBackground,
    MaybeEncoded,
    WaitSeconds,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import RunReply, mark_sent
from agentnave.adapters.mcp.core.start_agent import TaskArguments
from agentnave.adapters.mcp.core.wait_agents import fitting_runs
from agentnave.adapters.mcp.hidden import hidden_task_arguments
from agentnave.adapters.mcp.offer import most_tasks
from agentnave.adapters.mcp.reply import Json, Reply
from agentnave.adapters.mcp.shortening import (
    KeepBothEnds,
    Whole,
)
from agentnave.adapters.mcp.tool import (
    ACTS,
    AnyTool,
    Tool,
    refuse_unknown_arguments,
)
from agentnave.adapters.mcp.waiting.wait import Remarks, Wait, Wake
from agentnave.application.services import Services
from agentnave.application.team.batch import BatchStarter
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.request import Task
from agentnave.domain.result import Report
from agentnave.settings import Settings


class BatchArguments(Arguments):
    # Each task is checked by itself later, so that a bad one does not refuse the whole call.
    tasks: Annotated[list[Any], MaybeEncoded] = Field(
        min_length=1, description="Each has start_agent's arguments, without the wait."
    )
    defaults: Annotated[dict[str, Any], MaybeEncoded] | None = Field(
        None, description="For all tasks. A task's own value replaces one whole; null clears it."
    )
    wait_timeout_seconds: WaitSeconds | None = Field(
        None, description="Also wait this long, as wait_agents."
    )
    background: InBackground = False


class TaskReply(Reply):
    invocation_id: str | None = None
    error: Annotated[str | None, KeepBothEnds()] = None


class BatchReply(Reply):
    agents: Annotated[list[TaskReply], Whole()]
    started: int
    # The rest is for a call that waits, and is as in the reply of `wait_agents`.
    finished: Annotated[list[RunReply] | None, Whole()] = None
    running: Annotated[list[RunReply] | None, Whole()] = None
    remaining: int = 0
    wake: Wake | None = None
    hint: Annotated[str | None, Whole()] = None


def start_agents_tool(batch: BatchStarter, services: Services, settings: Settings) -> AnyTool:
    most, hidden = most_tasks(settings), hidden_task_arguments(settings)

    async def start(given: BatchArguments, caller: Caller) -> BatchReply | Wait[BatchReply]:
        if len(given.tasks) > most:
            raise InvalidRequest(f"one call starts at most {most} tasks; split them")
        tasks = [partial(_task, entry, given.defaults or {}, hidden) for entry in given.tasks]
        entries = [
            TaskReply(invocation_id=outcome)
            if isinstance(outcome, str)
            else TaskReply(error=str(outcome))
            for outcome in await batch.start(caller.client, tasks)
        ]
        ids = [entry.invocation_id for entry in entries if entry.invocation_id]

        def reply(reports: Sequence[Report], remarks: Remarks) -> BatchReply:
            made = BatchReply(agents=entries, started=len(ids), **remarks)
            if reports:
                runs = fitting_runs(reports, made, made.hint, caller.room, least=0)
                made = made.model_copy(update=runs)
            for entry in (*(made.finished or ()), *(made.running or ())):
                mark_sent(services, caller, entry)
            return made

        # The manager must learn of a refused task at once, to start it beside the others.
        has_refusal = len(ids) < len(entries)
        if not given.background and (has_refusal or given.wait_timeout_seconds is None):
            return reply((), {})
        return Wait(
            invocation_ids=ids,
            seconds=given.wait_timeout_seconds,
            reply=reply,
            background=given.background,
            owns_runs=given.background,
            is_urgent=has_refusal,
        )

    return Tool(
        name="start_agents",
        title="Start several subagents",
        description="Start many tasks in one call. agents has, in the same order, each one's "
        "invocation_id or its own error; the others start regardless, so retry only those that "
        "failed. Call wait_agents for any run that is not in finished.",
        arguments=BatchArguments,
        reply=BatchReply,
        annotations=ACTS,
        handler=start,
    )


def _task(entry: object, defaults: Json, hidden: Mapping[str, str]) -> Task:
    if not isinstance(entry, dict):
        raise InvalidRequest('a task must be an object, such as {"prompt": "..."}')
    merged = defaults | cast(Json, entry)
    refuse_unknown_arguments("a task", merged, TaskArguments.model_fields, hidden)
    given = {name: value for name, value in merged.items() if value is not None}
    return TaskArguments.checked(given).task()
