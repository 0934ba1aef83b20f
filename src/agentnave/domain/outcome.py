"""What the application learns of a run once its processes are gone."""

from dataclasses import dataclass, field

from agentnave.domain.evidence import DiffStat
from agentnave.domain.failure import Exit, Failure
from agentnave.domain.hints import Alternatives


@dataclass(frozen=True, slots=True)
class RunOutcome:
    seconds: float = 0
    wall_time: float = 0
    exit: Exit = field(default_factory=Exit)
    stderr: str = ""
    structured_json: str | None = None
    """The answer as JSON text, if it has passed the output schema."""
    schema_failure: Failure | None = None
    """Why it has not: it does not match, or it could not be checked."""
    changed_files: tuple[str, ...] | None = None
    diff_stat: DiffStat | None = None
    transcript_path: str | None = None
    alternatives: Alternatives = field(default_factory=Alternatives)
