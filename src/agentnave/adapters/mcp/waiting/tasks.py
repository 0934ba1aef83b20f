"""MCP's tasks extension, for which the SDK has no API. A task stands for one wait.

Nothing runs for a task. Each poll looks at its runs, and the first that finds the wait over makes
the result. So a result counts as sent only once the client has fetched it.
"""

import math
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import anyio
from mcp import types
from pydantic import ValidationError

from agentnave.adapters.mcp.arguments import TASK_MARK
from agentnave.adapters.mcp.callers import (
    TASKS_EXTENSION,
    Caller,
    Context,
    progress_line,
    takes_tasks,
)
from agentnave.adapters.mcp.errors import UndeclaredExtension
from agentnave.adapters.mcp.reply import Json, Reply
from agentnave.adapters.mcp.waiting.forms import Form, Forms, forms_for
from agentnave.adapters.mcp.waiting.wait import Wait, closing_remarks
from agentnave.application.services import Services
from agentnave.domain import limits
from agentnave.domain.errors import RequestError
from agentnave.domain.result import Report, ends_wait
from agentnave.domain.text import visible

_POLL_MS = 1000
_ENDED_EARLY = "Some tasks were refused, so this did not wait for the others."
_UNKNOWN = (
    "AgentNave no longer has this task; it has probably been restarted. "
    "list_agents shows the runs that are kept, and wait_agent gives their results."
)


class TaskParams(types.RequestParams):
    task_id: str
    input_responses: Json | None = None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(slots=True)
class _Task:
    wait: Wait[Reply]
    invocation_ids: Sequence[str]
    forms: Forms
    due: float
    state: Json
    """The status, and the fields that go with it."""
    form: Form | None = None
    """The one form that the client has been given, and can answer."""
    created_at: str = field(default_factory=_now)
    updated_at: str = field(default_factory=_now)

    @property
    def is_final(self) -> bool:
        return self.state["status"] in ("completed", "cancelled")

    def move_to(self, state: Json) -> None:
        if not self.is_final and state != self.state:
            self.state, self.updated_at = state, _now()


class Tasks:
    def __init__(
        self, services: Services, result_of: Callable[[Reply | Exception], types.CallToolResult]
    ) -> None:
        self._services = services
        self._result_of = result_of
        self._tasks: dict[str, _Task] = {}

    async def create(self, wait: Wait[Reply], caller: Caller) -> Json:
        reports = await self._services.waiter.wait(wait.invocation_ids, 0)
        ids = [report.invocation_id for report in reports]
        # The model is told nothing but this id. A host polls old ones on a restarted server too.
        stem = ids[0] if len(ids) == 1 else f"{len(ids)}-runs"
        task_id = f"{stem}{TASK_MARK}{secrets.token_hex(8)}"
        due = anyio.current_time() + (math.inf if wait.seconds is None else wait.seconds)
        task = _Task(wait, ids, forms_for(self._services, caller), due, self._working(reports))
        self._make_room()
        self._tasks[task_id] = task
        return {"resultType": "task"} | _described(task_id, task)

    async def get(self, context: Context, params: TaskParams) -> Json:
        if (task := self._find(context, params)) is None:
            # Claude Code takes a protocol error for a passing fault, and polls for ever.
            error = {"code": types.INVALID_PARAMS, "message": _UNKNOWN}
            state = {"status": "failed", "statusMessage": _UNKNOWN, "error": error}
            return _fields(params.task_id, _now(), _now()) | state
        if not task.is_final:
            try:
                self._advance(task, await self._services.waiter.wait(task.invocation_ids, 0))
            except Exception as error:
                task.move_to(self._completed(error))
        return _described(params.task_id, task)

    async def update(self, context: Context, params: TaskParams) -> Json:
        """A response to anything but the open form is ignored, as the extension requires."""
        task, responses = self._find(context, params), params.input_responses or {}
        if task and not task.is_final and (form := task.form) and form.request_id in responses:
            task.form, response = None, None
            with suppress(ValidationError):
                response = types.ElicitResult.model_validate(responses[form.request_id])
            await task.forms.settle(form, response)
        return {}

    async def cancel(self, context: Context, params: TaskParams) -> Json:
        task = self._find(context, params)
        if task and not task.is_final:
            task.move_to({"status": "cancelled"})
            # The task is final now, so nobody could ask again if this request were cancelled.
            with anyio.CancelScope(shield=True):
                async with anyio.create_task_group() as group:
                    for invocation_id in task.invocation_ids if task.wait.owns_runs else ():
                        group.start_soon(self._cancel_run, invocation_id)
        return {}

    def _find(self, context: Context, params: TaskParams) -> _Task | None:
        """None for a task that this server has forgotten, or that an earlier one made."""
        if not takes_tasks(context):
            raise UndeclaredExtension(TASKS_EXTENSION)
        if TASK_MARK not in params.task_id:
            raise RequestError("There is no such task. Pass the taskId that a call returned.")
        return self._tasks.get(params.task_id)

    async def _cancel_run(self, invocation_id: str) -> None:
        with suppress(RequestError):
            await self._services.canceller.cancel(invocation_id)

    def _advance(self, task: _Task, reports: Sequence[Report]) -> None:
        if task.is_final:
            return
        wait, forms = task.wait, task.forms.due(reports)
        with_person = {form.request_id for form in forms}
        has_ended = wait.is_urgent or anyio.current_time() >= task.due
        if has_ended or ends_wait(reports, wait.for_all, with_person):
            hint = task.forms.hint(reports)
            if wait.is_urgent and not ends_wait(reports, wait.for_all):
                hint = _ENDED_EARLY
            task.move_to(self._completed(wait.reply(reports, closing_remarks(wait, reports, hint))))
            return
        if task.form not in forms:
            task.form = forms[0] if forms else None
        state = self._working(reports)
        if form := task.form:
            requests = {form.request_id: _as_json(form.request)}
            state |= {"status": "input_required", "inputRequests": requests}
        task.move_to(state)

    def _working(self, reports: Sequence[Report]) -> Json:
        line = self._services.redactor.mask_known(progress_line(reports))
        return {"status": "working", "statusMessage": visible(line)}

    def _completed(self, outcome: Reply | Exception) -> Json:
        """The extension keeps `failed` for protocol errors, so a failed run completes its task."""
        return {"status": "completed", "result": _as_json(self._result_of(outcome))}

    def _make_room(self) -> None:
        """Forgets the oldest task that is final or, failing that, the oldest."""
        if len(self._tasks) >= limits.KEPT_WAITS:
            final = (task_id for task_id, task in self._tasks.items() if task.is_final)
            del self._tasks[next(final, None) or next(iter(self._tasks))]


def _described(task_id: str, task: _Task) -> Json:
    return _fields(task_id, task.created_at, task.updated_at) | task.state


def _fields(task_id: str, created_at: str, updated_at: str) -> Json:
    times = {"createdAt": created_at, "lastUpdatedAt": updated_at}
    return {"taskId": task_id, **times, "ttlMs": None, "pollIntervalMs": _POLL_MS}


def _as_json(model: types.ElicitRequest | types.CallToolResult) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
