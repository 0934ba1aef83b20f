"""What a manager is told of a run: a snapshot while it lasts, then one result."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from agentnave.domain.access import Access
from agentnave.domain.events import ApprovalRequested, Retrying
from agentnave.domain.evidence import CommandSummary, DiffStat, Verification
from agentnave.domain.failure import Reason
from agentnave.domain.redaction import EXACT, EXACT_JSON, UNMASKED
from agentnave.domain.usage import Usage


class Status(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"


class ErrorCode(StrEnum):
    PROVIDER_ERROR = "provider_error"
    LAUNCH_ERROR = "launch_error"
    OUTPUT_LIMIT_EXCEEDED = "output_limit_exceeded"
    SUPERVISION_LOST = "supervision_lost"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"


@dataclass(frozen=True, slots=True)
class Error:
    code: ErrorCode
    message: str
    hint: str = field(metadata=EXACT)
    details: str | None = None
    reason: Reason | None = None
    retry_after_seconds: int | None = None


@dataclass(frozen=True, slots=True)
class Result:
    status: Status
    provider: str = field(metadata=UNMASKED)
    output: str = field(metadata=EXACT)
    session_id: str | None = field(metadata=UNMASKED)
    duration_ms: int
    provider_usage: Usage = field(default_factory=Usage)
    error: Error | None = None
    """None exactly when the run succeeded."""
    partial: bool = False
    output_truncated: bool = False
    structured_json: str | None = field(default=None, metadata=EXACT_JSON)
    """The answer as JSON text, once it has passed the output schema."""
    model: str | None = field(default=None, metadata=EXACT)
    auth_source: str | None = None
    transcript_path: str | None = field(default=None, metadata=EXACT)
    denied_tools: tuple[str, ...] = ()
    changed_files: tuple[str, ...] | None = field(default=None, metadata=EXACT)
    """None when changes were not tracked."""
    earlier_outputs: tuple[str, ...] = field(default=(), metadata=EXACT)
    warnings: tuple[str, ...] = ()
    commands: CommandSummary | None = None
    diff_stat: DiffStat | None = None
    verification: Verification | None = None
    worktree: str | None = field(default=None, metadata=EXACT)
    """The path of an isolated run's worktree."""

    def with_warning(self, warning: str) -> "Result":
        return replace(self, warnings=(*self.warnings, warning))


@dataclass(frozen=True, slots=True)
class Snapshot:
    phase: str
    elapsed_ms: int
    last_event_age_ms: int | None = None
    session_id: str | None = field(default=None, metadata=UNMASKED)
    last_action: str | None = None
    tool_calls: int | None = None
    queue_position: int | None = None
    retrying: Retrying | None = None
    approval: ApprovalRequested | None = field(default=None, metadata=EXACT)
    dialog: str | None = None
    access: Access | None = None
    provider_usage: Usage | None = None
    """So far. None until a figure is known."""

    @property
    def needs_answer(self) -> bool:
        """Whether the run cannot go on until somebody answers an approval or a dialog."""
        return bool(self.approval or self.dialog)


@dataclass(frozen=True, slots=True)
class Report:
    """Where an invocation stands. Exactly one of `snapshot` and `result` is set."""

    invocation_id: str
    snapshot: Snapshot | None = None
    result: Result | None = None
    label: str | None = None
    provider: str | None = None

    @property
    def approval(self) -> ApprovalRequested | None:
        return self.snapshot.approval if self.snapshot else None

    @property
    def needs_attention(self) -> bool:
        """Waiting longer would not help: the run needs an answer."""
        return bool(self.snapshot and self.snapshot.needs_answer)


def ends_wait(reports: Sequence[Report], for_all: bool, ignoring: Container[str] = ()) -> bool:
    """Whether a wait for these runs is over. `ignoring` has approvals that do not end it, by id."""
    finished = [report.result is not None for report in reports]
    return (all(finished) or (any(finished) and not for_all)) or any(
        report.approval.request_id not in ignoring if report.approval else report.needs_attention
        for report in reports
    )
