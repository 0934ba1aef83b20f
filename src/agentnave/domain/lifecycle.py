"""The lifecycle of an invocation. Every transition is in this table.

Only the first END moves an invocation, and nothing leaves FINISHED. That alone settles the race
between an exit, a cancel and a time-out.
"""

from enum import Enum, StrEnum, auto


class Phase(StrEnum):
    QUEUED = "queued"
    PREPARING = "preparing"
    RUNNING = "running"
    STOPPING = "stopping"
    FINISHED = "finished"


class Trigger(Enum):
    ADMIT = auto()
    LAUNCH = auto()
    END = auto()
    SETTLE = auto()


TRANSITIONS = {
    (Phase.QUEUED, Trigger.ADMIT): Phase.PREPARING,
    (Phase.QUEUED, Trigger.END): Phase.STOPPING,
    (Phase.PREPARING, Trigger.LAUNCH): Phase.RUNNING,
    (Phase.PREPARING, Trigger.END): Phase.STOPPING,
    (Phase.RUNNING, Trigger.END): Phase.STOPPING,
    (Phase.STOPPING, Trigger.SETTLE): Phase.FINISHED,
}


class Ending(Enum):
    """Why an invocation ended."""

    COMPLETED = auto()
    """The last turn ended, well or badly."""
    EXITED = auto()
    """The CLI went away in mid-turn."""
    CANCELLED = auto()
    SHUTDOWN = auto()
    TIMED_OUT = auto()
    LAUNCH_FAILED = auto()
    OVERFLOWED = auto()
    BROKE = auto()
    """A defect in AgentNave itself."""
