"""The facts in a result that do not rest on the agent's word."""

from dataclasses import dataclass, field

from agentnave.domain.redaction import EXACT, OUTPUT


@dataclass(slots=True)
class CommandRun:
    """One command that the agent ran."""

    command: str = field(metadata=EXACT)
    exit_code: int | None
    """None if it is unknown, as for a command that was cut short or sent to the background."""
    seconds: float
    output: str = field(metadata=OUTPUT)
    """Its start and its end."""


@dataclass(frozen=True, slots=True)
class LastCommand:
    command: str = field(metadata=EXACT)
    exit_code: int | None


@dataclass(frozen=True, slots=True)
class CommandSummary:
    total: int
    failed: int
    """Those with an exit code other than 0, or that the CLI called failed."""
    last: LastCommand


@dataclass(frozen=True, slots=True)
class DiffStat:
    files: int
    insertions: int
    deletions: int


@dataclass(frozen=True, slots=True)
class Verification:
    """The outcome of the manager's own check."""

    command: str = field(metadata=EXACT)
    exit_code: int | None
    """None if it did not run to its end."""
    output: str = field(metadata=OUTPUT)
