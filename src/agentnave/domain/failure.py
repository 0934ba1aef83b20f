"""Why a run did not succeed, in one vocabulary for all providers."""

from dataclasses import dataclass, replace
from enum import StrEnum


class Reason(StrEnum):
    NOT_SIGNED_IN = "not_signed_in"
    PERMISSION_DENIED = "permission_denied"
    REFUSED = "refused"
    RATE_LIMITED = "rate_limited"
    QUOTA_EXHAUSTED = "quota_exhausted"
    PROVIDER_UNAVAILABLE = "provider_unavailable"
    MODEL_NOT_FOUND = "model_not_found"
    SESSION_NOT_FOUND = "session_not_found"
    LIMIT_REACHED = "limit_reached"
    SCHEMA_MISMATCH = "schema_mismatch"
    VERIFICATION_FAILED = "verification_failed"
    EMPTY_ANSWER = "empty_answer"
    CLI_MISMATCH = "cli_mismatch"
    CRASHED = "crashed"
    NOT_INSTALLED = "not_installed"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Failure:
    reason: Reason
    message: str
    retry_after_seconds: float | None = None
    resets_at: float | None = None
    """Seconds since the epoch, for a CLI that names a moment; drivers have no clock."""
    hint: str | None = None
    """Replaces the reason's usual hint."""


class LaunchError(Exception):
    """The CLI could not be started, which is not the same as starting and then failing."""

    def __init__(self, message: str, reason: Reason = Reason.UNKNOWN, hint: str | None = None):
        super().__init__(message)
        self.failure = Failure(reason, message, hint=hint)


@dataclass(frozen=True, slots=True)
class Exit:
    """How a CLI's process ended. By the time this exists, none of its descendants is alive."""

    code: int | None = None
    signal: str | None = None
    """The name of the signal that ended it, such as SIGKILL."""
    lost: str | None = None
    """Set when the keeper or its connection went first: one sentence on what happened."""
    leftovers: tuple[str, ...] = ()
    """Short names of background processes that the CLI left behind, and that were ended."""
    survivors: tuple[str, ...] = ()
    """The exception to the above: processes that could not be ended, such as another user's."""
    timed_out: bool = False
    """Whether it was ended because it was still running at its `Process.set_deadline`."""
    doubts: tuple[str, ...] = ()
    """Sentences on processes that may be left, from a machine that cannot be sure of that."""

    @property
    def survivor_warnings(self) -> list[str]:
        names = ", ".join(self.survivors)
        certain = [f"Could not end these; tell the user: {names}."] if self.survivors else []
        return [*certain, *self.doubts]

    def with_survivors_of(self, earlier: "Exit") -> "Exit":
        """Adds what another process of the same run may have left running."""
        return replace(
            self,
            survivors=tuple(dict.fromkeys(earlier.survivors + self.survivors)),
            doubts=tuple(dict.fromkeys(earlier.doubts + self.doubts)),
        )
