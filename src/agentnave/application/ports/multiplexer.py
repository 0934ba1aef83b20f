"""Terminal windows to run a TUI in, and what is saved beside each for a later server."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from agentnave.application.ports.launcher import LaunchSpec, Program
from agentnave.application.ports.tui import Screen, Stroke
from agentnave.domain.failure import Exit
from agentnave.domain.record import RunRecord
from agentnave.domain.request import Request


@dataclass(slots=True)
class WindowTurn:
    """The invocation that a window works for, in enough detail for another server to carry on."""

    invocation_id: str
    request: Request
    started_at: float
    text: str = ""
    is_submitted: bool = False
    signals_path: str | None = None
    mark: int = 0
    """Where its signals start in that file."""
    queued: tuple[tuple[str, str | None], ...] = ()
    """The text and the model of each message that waits for a turn of its own."""
    earlier_outputs: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """The warnings of messages that were not delivered."""


@dataclass(slots=True)
class WindowState:
    """What is kept beside a window."""

    turn: WindowTurn
    session_id: str | None = None
    launched_for: Request | None = None
    """The settings of the CLI that runs there; None if it must be started anew."""


@dataclass(frozen=True, slots=True)
class Address:
    attach: str
    attach_read_only: str
    log_path: str


@dataclass(frozen=True, slots=True)
class WindowExit:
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
    """A pane with a keeper in it, and its files.

    Once the pane is gone, reading and typing do nothing.
    """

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
        """Sets the time at which the window ends itself, with or without a server."""
        ...

    async def look(self) -> Screen | None: ...

    async def press(self, strokes: Sequence[Stroke]) -> None: ...

    async def show(self, how: Watch) -> str:
        """Brings the window before the user, and says how. Raises `CannotShow`."""
        ...

    def size_of(self, signals_path: str) -> int: ...

    def read_signals(self, signals_path: str, offset: int) -> bytes:
        """The next piece; empty at the end."""
        ...

    def log(self) -> str: ...

    def save(self, state: WindowState) -> None: ...

    def keep(self, record: RunRecord) -> None:
        """Keep a finished turn for as long as the window lasts."""
        ...

    def kept(self) -> Sequence[RunRecord]:
        """Oldest first."""
        ...

    async def close(self) -> WindowExit:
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
        """Creates a window's files, held by this server. Raises `LaunchError`."""
        ...

    def others(self) -> Sequence[tuple[str, WindowState]]:
        """The windows that this server does not hold, by id."""
        ...

    def claim(self, window_id: str) -> tuple[Window, WindowState] | None:
        """Takes over a window. None while a live server holds it."""
        ...
