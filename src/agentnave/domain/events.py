"""Everything that a driver can report. A provider's own field names stop at its driver."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from agentnave.domain.access import Access
from agentnave.domain.command_prefixes import Words
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.redaction import UNMASKED
from agentnave.domain.sandbox import Stop
from agentnave.domain.usage import Usage

# No event is ever changed. The three that make up nearly all of a run's output are not frozen,
# because a frozen value takes four times as long to build.


@dataclass(frozen=True, slots=True)
class SessionOpened:
    """The CLI named its session. An id other than the one to resume ends the run."""

    session_id: str


@dataclass(frozen=True, slots=True)
class Described:
    """Facts about the run; None leaves what was known."""

    model: str | None = None
    auth_source: str | None = None
    transcript_path: str | None = None


@dataclass(frozen=True, slots=True)
class VersionStated:
    """The CLI named its version. One older than the profile's oldest ends the run."""

    version: str


@dataclass(slots=True, unsafe_hash=True)
class Said:
    """Text from the model: a new message or, with `continues`, more of the open one.

    A tool call or the end of the turn closes the open message.
    """

    text: str
    continues: bool = False


@dataclass(slots=True, unsafe_hash=True)
class ToolStarted:
    """The model called a tool. Reported once for each call."""

    tool: str
    detail: str = ""
    """Its command or path."""
    call_id: str = ""
    """The CLI's id for the call, if it gives one. The call's `ToolEnded` has the same."""
    is_aside: bool = False
    """A subagent made it, perhaps while the model writes, so it leaves the open message open."""


@dataclass(slots=True, unsafe_hash=True)
class ToolEnded:
    """A tool call has its outcome. A call that was denied or cut short may have none."""

    tool: str
    call_id: str = ""
    failed: bool = False
    exit_code: int | None = None
    """For a command, if the CLI states it. It is never guessed."""
    output: str = ""


@dataclass(frozen=True, slots=True)
class ToolDenied:
    """A call was stopped by the access level, a sandbox, or a refused approval."""

    tool: str
    detail: str = field(default="", compare=False)
    """Its command or path, where that is known."""
    least_access: Access | None = field(default=None, compare=False)
    """The lowest level that would let it run, unasked or on approval, where that is known."""
    by_user_settings: bool = field(default=False, compare=False)
    """A deny rule or a hook of the user's stopped it, so no level would let it run."""
    stop: Stop | None = field(default=None, compare=False)
    """What a sandbox kept it from, if one did."""
    evidence: str = field(default="", compare=False)
    """The line of its output that shows the stop."""


@dataclass(frozen=True, slots=True)
class CommandExited:
    """AgentNave's sandbox, or the CLI, timed a command. It comes before the call's `ToolEnded`."""

    command: str
    """Its start, with its spaces folded."""
    exit_code: int
    seconds: float


@dataclass(frozen=True, slots=True)
class CommandStopped:
    """A sandbox stopped a part of a command.

    That is a denial, unless the level lets the model ask for approval, and it goes on to do so.
    """

    stop: Stop | None
    """None if a CLI's own sandbox does not say what it stopped."""
    command: str = ""
    evidence: str = ""
    tool: str = ""
    """Set only if it is not the shell tool."""


@dataclass(frozen=True, slots=True)
class ApprovalSought:
    """The model has asked for an approval that does not come to the manager."""


@dataclass(frozen=True, slots=True)
class ApprovalRequested:
    """The CLI waits for `Conversation.answer`. `detail` is the exact command or path."""

    request_id: str
    tool: str
    detail: str
    preview: str | None = None
    """What an edit would write."""
    parts: tuple[Words, ...] = field(default=(), metadata=UNMASKED)
    """As in `ToolCall`. A snapshot leaves them out."""


@dataclass(frozen=True, slots=True)
class ApprovalWithdrawn:
    """The CLI no longer waits for that answer. The end of a turn withdraws all by itself."""

    request_id: str


@dataclass(frozen=True, slots=True)
class DialogChanged:
    """A terminal shows a dialog that needs a person or, with None, no longer does."""

    reason: str | None


@dataclass(frozen=True, slots=True)
class Retrying:
    """The CLI repeats a model request by itself. Its next text begins a new message."""

    reason: Reason
    attempt: int


@dataclass(frozen=True, slots=True)
class Spent:
    """Usage to add to this invocation's.

    `gaps` names figures that the CLI spent but did not report. They are left out of the result,
    since a sum with a part missing would be a wrong figure.
    """

    usage: Usage
    gaps: frozenset[str] = frozenset()
    is_open_ended: bool = False
    """The gaps are not one request's, but those of work that goes on unseen, as a subagent's."""


@dataclass(frozen=True, slots=True)
class SpentSoFar:
    """The usage since the last `Spent`, for a CLI whose exact figures come only at a turn's end.

    It serves snapshots and the budget. The next event of either kind replaces it, except in the
    figures for which that one has a gap.
    """

    usage: Usage


@dataclass(frozen=True, slots=True)
class Warned:
    text: str


class Steer(Enum):
    JOINS = auto()
    """The CLI accepted the message into the running turn."""
    FOLLOWS = auto()
    """It came too late for that, and the CLI will answer it next by itself."""
    REFUSED = auto()
    """The CLI does not have it and never will, so it is safe to send again as a turn."""
    SEEN = auto()
    """It has reached the model. A turn that ends well implies this for all that were accepted."""


@dataclass(frozen=True, slots=True)
class Steered:
    message_id: str
    outcome: Steer


@dataclass(frozen=True, slots=True)
class Answered:
    """A whole answer, after which the CLI goes on to a steered message by itself."""

    answer: str


@dataclass(frozen=True, slots=True)
class AnswerHeld:
    """The model finished an answer, and the CLI makes it go on, as after a hook or a compaction.

    Whatever it says next follows that answer in the output, and never replaces it.
    """

    answer: str | None = None
    """None means the open message."""


@dataclass(frozen=True, slots=True)
class AwaitingBackground:
    """The CLI answered but still has background work. Later text follows `answer`."""

    answer: str
    work: str


@dataclass(frozen=True, slots=True)
class Failed:
    """The turn has failed for good. The first failure of a turn is the one reported."""

    failure: Failure


@dataclass(frozen=True, slots=True)
class TurnEnded:
    """The CLI has no work in hand. Exactly one for each `begin_turn`, if the CLI lives."""

    answer: str | None = None
    """None means what the model said after its last tool call."""
    structured: str | None = None
    """JSON text, where the CLI gives its answer to an output schema apart."""
    interrupted: bool = False


Event = (
    SessionOpened
    | Described
    | VersionStated
    | Said
    | ToolStarted
    | ToolEnded
    | ToolDenied
    | CommandExited
    | CommandStopped
    | ApprovalSought
    | ApprovalRequested
    | ApprovalWithdrawn
    | DialogChanged
    | Retrying
    | Spent
    | SpentSoFar
    | Warned
    | Steered
    | Answered
    | AnswerHeld
    | AwaitingBackground
    | Failed
    | TurnEnded
)


def without_endings(events: Iterable[Event]) -> list[Event]:
    """For a run that has its ending already. How the CLI words being stopped must not change it."""
    return [event for event in events if not isinstance(event, Failed | TurnEnded)]
