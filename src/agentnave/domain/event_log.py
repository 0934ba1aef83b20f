"""The latest events of a run, a short line each. Lines are worded only when somebody reads."""

from collections import deque
from dataclasses import dataclass

from agentnave.domain import limits
from agentnave.domain.record import EventPage
from agentnave.domain.redaction import Redactor
from agentnave.domain.text import one_line

_LINE_CHARS = 300
# More is kept than shown, so that a secret across the cut is still whole when it is masked.
KEPT_CHARS = 600


@dataclass(frozen=True, slots=True)
class LoggedEvent:
    seconds: float
    """Since the start of the invocation."""
    kind: str
    text: str

    @classmethod
    def from_line(cls, line: str) -> "LoggedEvent":
        seconds, kind, text = line.split(" ", 2)
        return cls(float(seconds.removesuffix("s")), kind.removesuffix(":"), text)

    @property
    def line(self) -> str:
        return f"{self.seconds:.1f}s {self.kind}: {self.text}"


class EventLog:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._unworded: deque[tuple[float, str, str]] = deque(maxlen=limits.LOGGED_EVENTS)
        self._lines: deque[str] = deque(maxlen=limits.LOGGED_EVENTS)
        self.count = 0

    def add(self, seconds: float, kind: str, text: str) -> None:
        self._unworded.append((seconds, kind, text[:KEPT_CHARS]))
        self.count += 1

    def page(self) -> EventPage:
        while self._unworded:
            seconds, kind, text = self._unworded.popleft()
            shown = one_line(self._redactor.mask_suspected(text), _LINE_CHARS)
            self._lines.append(LoggedEvent(seconds, kind, shown).line)
        return EventPage(self.count - len(self._lines), tuple(self._lines))
