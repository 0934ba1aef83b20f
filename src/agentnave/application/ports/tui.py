"""How to drive one CLI's terminal interface (TUI): what to type, and what its screen means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from agentnave.application.ports.launcher import FilePattern, LaunchSpec
from agentnave.domain.events import Event
from agentnave.domain.failure import Failure
from agentnave.domain.provider import Profile
from agentnave.domain.request import Request

WINDOW_SESSION = "window:"
"""Starts the session id of a CLI that names none. Such a session ends with its window."""


@dataclass(frozen=True, slots=True)
class Screen:
    text: str
    title: str = ""
    cursor_row: int | None = None
    """None while the cursor is hidden."""


@dataclass(frozen=True, slots=True)
class ScreenState:
    """What a screen means."""

    is_ready: bool = False
    """Keys would go to the input box."""
    is_busy: bool = False
    has_draft: bool = False
    """The input box may hold text, or be in a mode of its own."""
    dialog: str | None = None
    is_signalled: bool = False
    """Whether signals report this kind of dialog, unless the access level settles it."""


@dataclass(frozen=True, slots=True)
class TurnBegan:
    """The CLI has taken a prompt."""

    session_id: str = ""


@dataclass(frozen=True, slots=True)
class PromptDropped:
    """The CLI ended a turn. If it never took the prompt, the turn fails with `failure`."""

    failure: Failure


Signal = Event | TurnBegan | PromptDropped


@dataclass(frozen=True, slots=True)
class Paste:
    text: str


Stroke = str | Paste
"""A key, by its name, or pasted text."""


class Tui(Protocol):
    """How to drive one CLI's own interface.

    It does no I/O, except that `launch` may look at files, and make a folder beside
    `signals_path`, which goes with the window: a terminal is always on this machine.
    No input makes `read` or `hear` raise.
    """

    @property
    def profile(self) -> Profile: ...

    @property
    def interrupt_keys(self) -> Sequence[str]: ...

    @property
    def clear_keys(self) -> Sequence[str]:
        """The keys that leave the input box empty and in its plain mode."""
        ...

    @property
    def signals_turns(self) -> bool: ...

    @property
    def signals_interrupts(self) -> bool: ...

    def takes_prompt(self, request: Request) -> bool:
        """Whether a launch submits a prompt by itself."""
        ...

    def launch(self, request: Request, prompt: str | None, signals_path: str) -> LaunchSpec:
        """The CLI is to append its signals to `signals_path`. May raise `LaunchError`."""
        ...

    def typed(self, text: str) -> Sequence[Stroke]:
        """What puts `text` in the input box, as text."""
        ...

    def read(self, screen: Screen, prompt: str) -> ScreenState: ...

    def own_signals(self, title: str, session_id: str | None) -> FilePattern | None:
        """For a CLI that writes its signals to a file of its own choosing."""
        ...

    def hear(self, line: bytes, request: Request) -> Sequence[Signal]: ...

    def why_it_left(self, last_words: str) -> Failure | None:
        """For a CLI that exited before it took the prompt."""
        ...
