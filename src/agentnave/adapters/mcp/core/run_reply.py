"""The reply about one run, which most tools share.

The models are filled from the domain's values by field name. To send a new field of `Result` or
`Snapshot`, declare it here under the same name.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, WithJsonSchema

from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.shortening import (
    Always,
    KeepBothEnds,
    KeepEnd,
    KeepFirstItems,
    KeepFirstTexts,
    KeepStart,
    Whole,
    WholeJson,
)
from agentnave.adapters.mcp.waiting.wait import Remarks, Wait, Wake
from agentnave.application.services import Services
from agentnave.domain.access import Access
from agentnave.domain.failure import Reason
from agentnave.domain.result import Report, Status
from agentnave.domain.text import prefix_within
from agentnave.domain.views import View

State = Literal["running", "finished"]

# A CLI chooses these names and paths, so they could be of any length.
_NAME = Always(partial(prefix_within, room=256))
_PATH = Always(partial(prefix_within, room=1024))


class UsageReply(Reply):
    num_turns: int | None = None
    total_cost_usd: float | None = None
    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    output_tokens: int | None = None


class ErrorReply(Reply):
    code: str
    message: Annotated[str, KeepStart(View.DETAILS)]
    # This is stderr, whose end is what explains a failure.
    details: Annotated[str | None, KeepEnd()]
    reason: Reason | None = None
    hint: Annotated[str | None, Whole()] = None
    retry_after_seconds: int | None = None


class LastCommandReply(Reply):
    command: Annotated[str, Whole()]
    exit_code: int | None


class CommandsReply(Reply):
    total: int
    failed: int
    last: LastCommandReply


class DiffStatReply(Reply):
    files: int
    insertions: int
    deletions: int


class VerificationReply(Reply):
    command: Annotated[str, KeepStart(View.DETAILS)]
    exit_code: int | None
    output: Annotated[str, KeepBothEnds()]


class ResultReply(Reply):
    status: Status
    provider: str
    output: Annotated[
        str, KeepStart(View.OUTPUT, flag="output_truncated", may_repeat="structured_output")
    ]
    session_id: Annotated[str | None, _NAME]
    provider_usage: UsageReply
    duration_ms: int
    error: ErrorReply | None
    partial: bool = False
    output_truncated: bool = False
    model: Annotated[str | None, _NAME] = None
    auth_source: Annotated[str | None, _NAME] = None
    transcript_path: Annotated[str | None, _PATH] = None
    structured_output: Annotated[
        str | None,
        Field(validation_alias="structured_json"),
        WholeJson(View.STRUCTURED_OUTPUT),
        WithJsonSchema({"description": "The answer, as output_schema describes it."}),
    ] = None
    denied_tools: Annotated[tuple[str, ...], KeepFirstItems(View.DETAILS)] = ()
    changed_files: Annotated[tuple[str, ...] | None, KeepFirstItems(View.DETAILS)] = None
    diff_stat: DiffStatReply | None = None
    commands: CommandsReply | None = None
    verification: VerificationReply | None = None
    worktree: Annotated[str | None, _PATH] = None
    earlier_outputs: Annotated[tuple[str, ...], KeepFirstTexts(View.DETAILS)] = ()
    warnings: Annotated[tuple[str, ...], KeepFirstTexts(View.DETAILS)] = ()


class RetryingReply(Reply):
    reason: str
    attempt: int


class ApprovalReply(Reply):
    request_id: Annotated[str, _NAME]
    tool: Annotated[str, _NAME]
    detail: Annotated[str, KeepStart(View.DETAILS)]
    preview: Annotated[str | None, KeepStart(View.DETAILS)] = None


class SnapshotReply(Reply):
    phase: Literal["preparing", "running", "stopping"]
    elapsed_ms: int
    last_event_age_ms: int | None
    session_id: Annotated[str | None, _NAME] = None
    last_action: str | None = None
    tool_calls: int | None = None
    access: Access | None = None
    provider_usage: UsageReply | None = None
    queue_position: int | None = None
    retrying: RetryingReply | None = None
    approval: ApprovalReply | None = None
    dialog: Annotated[str | None, KeepStart(View.SCREEN)] = None


class RunReply(Reply):
    invocation_id: str
    label: str | None = None
    state: State
    snapshot: SnapshotReply | None = None
    result: ResultReply | None = None

    @classmethod
    def of_report(cls, report: Report) -> Self:
        return cls.of(report, state="finished" if report.result else "running")


class WaitReply(RunReply):
    """A `RunReply` that is the whole reply of a tool that can wait."""

    wake: Wake | None = None
    hint: Annotated[str | None, Whole()] = None


R = TypeVar("R", bound=WaitReply)


def reply_about_run(
    services: Services,
    caller: Caller,
    invocation_id: str,
    wait_seconds: float | None,
    make: Callable[..., R] = WaitReply,
    *,
    background: bool = False,
) -> R | Wait[R]:
    """Waits for a run and says where it stands. With no wait, gives only its id.

    `make` builds the tool's reply from the fields of a `WaitReply`. In the background, the run
    counts as one that this call started or continued.
    """

    def reply(reports: Sequence[Report], remarks: Remarks) -> R:
        run = RunReply(invocation_id=invocation_id, state="running")
        if reports:
            mark_sent(services, caller, run := RunReply.of_report(reports[0]))
        return make(**dict(run), **remarks)

    if wait_seconds is None and not background:
        return reply((), {})
    return Wait(
        invocation_ids=[invocation_id],
        seconds=wait_seconds,
        reply=reply,
        background=background,
        owns_runs=background,
    )


def mark_sent(services: Services, caller: Caller, reply: RunReply) -> None:
    """Records what the caller gets, so that neither `wait_agents` nor a message repeats it."""
    if reply.result:
        services.unsent_results.mark_sent(caller.client, reply.invocation_id)
        services.waker.mark_told(caller.client, reply.invocation_id)
    elif reply.snapshot and reply.snapshot.approval:
        services.waker.mark_told(caller.client, reply.snapshot.approval.request_id)
