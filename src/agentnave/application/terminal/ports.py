"""What terminal runs need from the outside: a description of each TUI, and windows to run it in."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from agentnave.application.ports.launcher import FilePattern, LaunchSpec, Program
from agentnave.domain.events import Event
from agentnave.domain.failure import Exit, Failure
from agentnave.domain.provider import Profile
from agentnave.domain.record import RunRecord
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
class Reading:
    """What a screen means."""

    is_ready: bool = False
    """Keys would go to the input box."""
    is_busy: bool = False
    has_draft: bool = False
    """The input box may hold text, or be in a mode of its own."""
    dialog: str | None = None
    is_signalled: bool = False
    """Signals report this kind of dialog, if it is not one that the access level settles."""


@dataclass(frozen=True, slots=True)
class TurnBegan:
    """The CLI has taken a prompt."""

    session_id: str = ""


@dataclass(frozen=True, slots=True)
class Stopped:
    """A sandbox stopped a call. That is a denial, unless the model goes on to ask for approval."""

    tool: str


@dataclass(frozen=True, slots=True)
class Appealed:
    """The model has asked for approval."""


Signal = Event | TurnBegan | Stopped | Appealed


@dataclass(frozen=True, slots=True)
class Paste:
    text: str


Stroke = str | Paste
"""A key, by its name, or pasted text."""


class Tui(Protocol):
    """How to drive one CLI's own interface. It does no I/O, and no input makes a reader raise."""

    @property
    def profile(self) -> Profile: ...

    @property
    def interrupt_keys(self) -> Sequence[str]: ...

    @property
    def clear_keys(self) -> Sequence[str]:
        """They leave the input box empty and in its plain mode."""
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

    def read(self, screen: Screen, prompt: str) -> Reading: ...

    def own_signals(self, title: str, session_id: str | None) -> FilePattern | None:
        """For a CLI that writes its signals to a file of its own choosing."""
        ...

    def hear(self, line: bytes, request: Request) -> Sequence[Signal]: ...

    def why_it_left(self, last_words: str) -> Failure | None:
        """For a CLI that exited before it took the prompt."""
        ...


@dataclass(slots=True)
class Turn:
    """The invocation that a window works for, in enough detail for another server to carry on."""

    invocation_id: str
    request: Request
    started_at: float
    text: str = ""
    is_submitted: bool = False
    signals_path: str | None = None
    mark: int = 0
    """Where its signals start in that file."""


@dataclass(slots=True)
class Notes:
    """What is kept beside a window."""

    turn: Turn
    session_id: str | None = None
    launched_for: Request | None = None
    """The settings of the CLI that runs there; None if it must be started anew."""


@dataclass(frozen=True, slots=True)
class Address:
    attach: str
    attach_read_only: str
    log_path: str


@dataclass(frozen=True, slots=True)
class Departure:
    exit: Exit
    has_expired: bool = False
    last_words: str = ""
    last_title: str = ""


class Watch(StrEnum):
    OFF = "off"
    SWITCH = "switch"
    TERMINAL = "terminal"


class CannotShow(Exception):
    """The message says why."""


class Window(Protocol):
    """A pane with a keeper in it, and its files. Once it is gone, looking and typing do nothing."""

    @property
    def id(self) -> str: ...

    @property
    def pane(self) -> str | None: ...

    @property
    def signals_path(self) -> str: ...

    @property
    def is_alive(self) -> bool: ...

    async def run(self, program: Program, spec: LaunchSpec, request: Request) -> None:
        """Open the window with this CLI, or replace the one in it. Raises `LaunchError`."""
        ...

    def close_at(self, moment: float) -> None:
        """The window ends itself then, with or without a server."""
        ...

    async def look(self) -> Screen | None: ...

    async def press(self, strokes: Sequence[Stroke]) -> None: ...

    async def show(self, how: Watch) -> str:
        """Says what it did. Raises `CannotShow`."""
        ...

    def size_of(self, signals_path: str) -> int: ...

    def read_signals(self, signals_path: str, offset: int) -> bytes:
        """The next piece; empty at the end."""
        ...

    def log(self) -> str: ...

    def save(self, notes: Notes) -> None: ...

    def keep(self, record: RunRecord) -> None:
        """Keep a finished turn for as long as the window lasts."""
        ...

    def kept(self) -> Sequence[RunRecord]:
        """Oldest first."""
        ...

    async def close(self) -> Departure:
        """End all its processes. Every call returns the same value."""
        ...

    def discard(self) -> None:
        """Remove a closed window's files."""
        ...


class Multiplexer(Protocol):
    def check(self) -> None:
        """Raises `RequestError` if no window can be opened."""
        ...

    def address(self, window_id: str) -> Address:
        """Known before the window opens."""
        ...

    def create(self, window_id: str) -> Window:
        """Its files, held by this server. Raises `LaunchError`."""
        ...

    def others(self) -> Sequence[tuple[str, Notes]]:
        """The windows that this server does not hold, by id."""
        ...

    def claim(self, window_id: str) -> tuple[Window, Notes] | None:
        """None while a live server holds it."""
        ...
