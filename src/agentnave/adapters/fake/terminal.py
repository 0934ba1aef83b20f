"""Terminal windows in memory, with a pretend TUI that a test plays."""

from collections.abc import Sequence

from agentnave.adapters.fake.driver import FakeDriver, event_in, event_line
from agentnave.adapters.providers.common.wire import parse_object
from agentnave.adapters.stores.codec import from_document, to_json
from agentnave.application.ports.launcher import FilePattern, LaunchSpec, Program
from agentnave.application.ports.multiplexer import (
    Address,
    CannotShow,
    Watch,
    WindowExit,
    WindowState,
)
from agentnave.application.ports.tui import Paste, Screen, ScreenState, Signal, Stroke, TurnBegan
from agentnave.domain.events import Event, SessionOpened, TurnEnded
from agentnave.domain.failure import Exit, Failure
from agentnave.domain.provider import Abilities, Interrupt
from agentnave.domain.record import RunRecord
from agentnave.domain.request import Request

_BUSY = "working"


class FakeTui:
    """Its signals are domain events, and its screen says only whether it is busy."""

    interrupt_keys = ("Escape",)
    clear_keys = ()
    signals_turns = signals_interrupts = True

    def __init__(self, name: str) -> None:
        self.profile = FakeDriver(name, Abilities(interrupt=Interrupt.COMPLETE)).profile

    def takes_prompt(self, request: Request) -> bool:
        return False

    def launch(self, request: Request, prompt: str | None, signals_path: str) -> LaunchSpec:
        return LaunchSpec(())

    def typed(self, text: str) -> Sequence[Stroke]:
        return [Paste(text)]

    def read(self, screen: Screen, prompt: str) -> ScreenState:
        return ScreenState(is_ready=True, is_busy=screen.text == _BUSY)

    def own_signals(self, title: str, session_id: str | None) -> FilePattern | None:
        return None

    def hear(self, line: bytes, request: Request) -> Sequence[Signal]:
        event = event_in(parse_object(line) or {})
        if isinstance(event, SessionOpened):
            return [TurnBegan(event.session_id)]
        return [event] if event else []

    def why_it_left(self, last_words: str) -> Failure | None:
        return None


class FakeWindow:
    """A window with a `FakeTui` in it. `prompts` lists what was entered, and `reply` answers."""

    signals_path = "signals"

    def __init__(self, window_id: str, number: int) -> None:
        self.id = window_id
        self.pane: str | None = None
        self.is_alive = self.is_discarded = False
        self.holder: FakeMultiplexer | None = None
        self.prompts: list[str] = []
        self._number = number
        self._draft = self._screen = ""
        self._signals = self._saved = b""
        self._kept: list[RunRecord] = []

    def reply(self, answer: str) -> None:
        self._signal(TurnEnded(answer), screen=answer)

    def report(self, event: Event) -> None:
        self._signal(event, screen=self._screen)

    def saved_state(self) -> WindowState:
        return from_document(WindowState, parse_object(self._saved))

    async def run(self, program: Program, spec: LaunchSpec, request: Request) -> None:
        self.pane, self.is_alive = f"%{self._number}", True

    def close_at(self, moment: float) -> None:
        """No keeper runs here, so only the server closes the window."""

    async def look(self) -> Screen | None:
        return Screen(self._screen) if self.is_alive else None

    async def press(self, strokes: Sequence[Stroke]) -> None:
        for stroke in strokes:
            if isinstance(stroke, Paste):
                self._draft += stroke.text
            elif stroke == "Enter":
                self.prompts.append(self._draft)
                self._draft = ""
                self._signal(SessionOpened(f"session-{self._number}"), screen=_BUSY)
            elif stroke == "Escape":
                self._signal(TurnEnded(interrupted=True), screen="")

    async def show(self, how: Watch) -> str:
        raise CannotShow("This window has no screen.")

    def size_of(self, signals_path: str) -> int:
        return len(self._signals)

    def read_signals(self, signals_path: str, offset: int) -> bytes:
        return self._signals[offset:]

    def log(self) -> str:
        return "\n".join(self.prompts)

    def save(self, state: WindowState) -> None:
        self._saved = to_json(state)

    def keep(self, record: RunRecord) -> None:
        self._kept.append(record)

    def kept(self) -> Sequence[RunRecord]:
        return tuple(self._kept)

    async def close(self) -> WindowExit:
        self.is_alive = False
        return WindowExit(Exit())

    def discard(self) -> None:
        self.is_discarded = True

    def _signal(self, event: Event, screen: str) -> None:
        self._signals += event_line(event)
        self._screen = screen


class FakeMultiplexer:
    """One server's view of `windows`. Give the same list to the next server's."""

    def __init__(self, windows: list[FakeWindow]) -> None:
        self._windows = windows

    def leave(self) -> None:
        """Frees this server's windows for another, as the end of its process would."""
        for window in self._windows:
            if window.holder is self:
                window.holder = None

    def check(self) -> None:
        """Refuses nothing."""

    def address(self, window_id: str) -> Address:
        return Address(f"attach {window_id}", f"watch {window_id}", f"{window_id}.log")

    def create(self, window_id: str) -> FakeWindow:
        window = FakeWindow(window_id, len(self._windows))
        window.holder = self
        self._windows.append(window)
        return window

    def others(self) -> Sequence[tuple[str, WindowState]]:
        others = (each for each in self._windows if each.holder is not self)
        return [(each.id, each.saved_state()) for each in others if not each.is_discarded]

    def claim(self, window_id: str) -> tuple[FakeWindow, WindowState] | None:
        for window in self._windows:
            if window.id == window_id and window.holder is None:
                window.holder = self
                return window, window.saved_state()
        return None
