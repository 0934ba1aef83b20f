"""Every way in which `agy` ends a turn, by its documentation and its changelog.

It never passes on the model's finish reason, and its status is often `SUCCESS` when the turn was
cut short. So `finished_reason`, the error's text and stderr count as well.
"""

from dataclasses import dataclass

from agentnave.adapters.providers.common.endings import Endings, failure_of_ending
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, json_text, text_at
from agentnave.domain.failure import Failure, Reason

PRINT_TIMEOUT = Failure(
    Reason.LIMIT_REACHED,
    "The CLI's print timeout ran out.",
    hint="Continue the session with a longer print_timeout in provider_options.",
)
UNEXPLAINED = Failure(Reason.UNKNOWN, "The CLI failed the turn, and gave no reason.")

STATUSES: Endings = {
    "SUCCESS": None,
    "CANCELED": None,
    "INTERRUPTED": None,
    "ERROR": UNEXPLAINED,
    "INVALID": Failure(Reason.UNKNOWN, "The CLI ended the turn in an invalid state."),
    "WAITING": Failure(Reason.PERMISSION_DENIED, "The CLI is waiting for a person."),
    "RUNNING": Failure(Reason.UNKNOWN, "The CLI ended a turn that it says is still running."),
}
# A normal end has none, and before 1.4.11 no end has one.
FINISHED_REASONS: Endings = {
    "": None,
    "interrupted": None,
    "print_timeout": PRINT_TIMEOUT,
    "error": UNEXPLAINED,
}

_TIMEOUT_ERROR = "timeout waiting for response"


@dataclass(frozen=True, slots=True)
class StatedEnding:
    """What a `result` says of how its turn ended."""

    status: str
    finished_reason: str
    error: str

    @classmethod
    def read(cls, result: JsonObject) -> "StatedEnding":
        return cls(*(_text_of(result, field) for field in ("status", "finished_reason", "error")))

    @property
    def is_interrupt(self) -> bool:
        return self.status in ("CANCELED", "INTERRUPTED") or self.finished_reason == "interrupted"

    @property
    def is_bare_error(self) -> bool:
        """An error and nothing else, which is how the CLI repeats that of an earlier turn."""
        return bool(self.error) and self.status in ("SUCCESS", "ERROR") and not self.finished_reason

    def failure(self, *, has_timed_out: bool) -> Failure | None:
        """A known cause comes first: a spent quota is retried until the print timeout."""
        worded = failure_from(self.error) if self.error else None
        if worded and worded.reason is not Reason.UNKNOWN:
            return worded
        if has_timed_out or _TIMEOUT_ERROR in self.error:
            return PRINT_TIMEOUT
        labelled = failure_of_ending(self.finished_reason, FINISHED_REASONS, "finished_reason")
        if labelled is None and self.is_interrupt:
            return None
        labelled = labelled or failure_of_ending(self.status, STATUSES, "status")
        is_vague = labelled is None or labelled.reason is Reason.UNKNOWN
        return worded if worded and is_vague else labelled


def _text_of(result: JsonObject, field: str) -> str:
    """A value of a type that we do not expect must not pass for an absent one."""
    value = result.get(field)
    return text_at(result, field) or (json_text(value) if value else "")
