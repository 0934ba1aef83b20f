"""How to talk to one CLI. A driver does no I/O: lines go in; events and bytes come out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import Event
from agentnave.domain.failure import Exit
from agentnave.domain.provider import ProbeResult, Profile
from agentnave.domain.request import OptionValue, Request


class Controls(Protocol):
    """What a manager can do to a live CLI. None of these blocks or raises."""

    def begin_turn(self, text: str, model: str | None = None) -> None:
        """Send `text` to the model as text, after any handshake that is still due.

        Called only between turns. `model` is given only to a CLI that can `switch_model`, and
        holds from this turn on.
        """
        ...

    def steer(self, message_id: str, text: str) -> None:
        """Offer a message to the running turn of a CLI that can `steer`.

        A `Steered` event follows, at the latest just before the turn ends. Once the CLI has
        accepted the message, `TurnEnded` is held back until it has been answered.
        """
        ...

    def interrupt(self) -> None:
        """End the running turn, also one still in its handshake; `TurnEnded` follows."""
        ...

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        """Allow an approval request once, or deny it, which gives a `ToolDenied`."""
        ...


class Conversation(Controls, Protocol):
    """The protocol state of one CLI process. No input makes it raise.

    Approval requests become events under `ask`. At any other level the conversation settles
    them itself, so that none is left to hang.
    """

    @property
    def launch_spec(self) -> LaunchSpec: ...

    def receive(self, line: bytes) -> None: ...

    def receive_stderr(self, chunk: bytes) -> None: ...

    @property
    def path_to_resolve(self) -> str | None:
        """An absolute path for the launcher to resolve. A tool call waits for the outcome."""
        ...

    def on_path_resolved(self, real_path: str | None) -> None:
        """Where `path_to_resolve` really leads; None if that could not be found out."""
        ...

    def cancel_before_stop(self) -> bool:
        """The process is about to be ended. True if the CLI was told to end its turn first, in
        which case it gets a moment to give `TurnEnded`."""
        ...

    def conclude(self, exit: Exit, stderr: str) -> None:
        """The process ended by itself in mid-turn: a last chance to say why, with `Failed`."""
        ...

    def take_events(self) -> list[Event]: ...

    def take_passes(self) -> list[str]:
        """The commands that have been approved, and so must leave the sandbox."""
        ...

    def take_input(self) -> bytes:
        """The bytes that are due on the CLI's stdin."""
        ...


@dataclass(frozen=True, slots=True)
class ProbeOutput:
    stdout: str
    stderr: str
    exit_code: int | None


@dataclass(frozen=True, slots=True)
class Probe:
    """A command that reveals something about a CLI without a model turn."""

    spec: LaunchSpec
    parse: Callable[[ProbeOutput], ProbeResult]
    """Never raises."""
    stdin: bytes = b""
    is_complete: Callable[[str], bool] | None = None
    """For a CLI that stays: whether this much stdout is enough. Otherwise its exit is awaited."""


class ProviderDriver(Protocol):
    @property
    def profile(self) -> Profile: ...

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        """The level that these options amount to, for the operator's ceiling."""
        ...

    def check(self, request: Request, directory: Directory) -> None:
        """Raise `InvalidRequest` for what this CLI cannot honour.

        Option names and kinds, the offered levels, and options that need more than the
        request's `access` have been checked already.
        """
        ...

    def open(self, request: Request) -> Conversation:
        """A conversation for a new process, which resumes `request.session_id` if that is set."""
        ...

    def probes(self) -> Sequence[Probe]: ...

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        """Where to look for the transcript of a CLI that does not name it in an event."""
        ...


Drivers = Callable[[str], ProviderDriver]
"""A known provider's driver, by name."""
