"""What a manager is told of a run: a snapshot while it lasts, then one result."""

from dataclasses import dataclass, field
from enum import StrEnum

from agentnave.domain.events import ApprovalRequested, Retrying
from agentnave.domain.failure import Reason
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
    hint: str
    details: str | None = None
    reason: Reason | None = None
    retry_after_seconds: int | None = None


@dataclass(frozen=True, slots=True)
class Result:
    status: Status
    provider: str
    output: str
    session_id: str | None
    duration_ms: int
    provider_usage: Usage = field(default_factory=Usage)
    error: Error | None = None
    """None exactly when the run succeeded."""
    partial: bool = False
    output_truncated: bool = False
    structured_json: str | None = None
    """The answer as JSON text, once it has passed the output schema."""
    model: str | None = None
    auth_source: str | None = None
    transcript_path: str | None = None
    denied_tools: tuple[str, ...] = ()
    changed_files: tuple[str, ...] | None = None
    """None when changes were not tracked."""
    earlier_outputs: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Snapshot:
    phase: str
    elapsed_ms: int
    last_event_age_ms: int | None = None
    session_id: str | None = None
    last_action: str | None = None
    tool_calls: int | None = None
    queue_position: int | None = None
    retrying: Retrying | None = None
    approval: ApprovalRequested | None = None
    dialog: str | None = None


@dataclass(frozen=True, slots=True)
class Report:
    """Where an invocation stands. Exactly one of `snapshot` and `result` is set."""

    invocation_id: str
    snapshot: Snapshot | None = None
    result: Result | None = None
    label: str | None = None

    @property
    def needs_attention(self) -> bool:
        """Waiting longer would not help: the run needs an answer."""
        return bool(self.snapshot and (self.snapshot.approval or self.snapshot.dialog))
