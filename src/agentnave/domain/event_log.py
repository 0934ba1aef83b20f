"""The latest events of a run, as short values that are safe to show and to store."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any

from agentnave.domain import limits
from agentnave.domain.events import ToolEnded, ToolStarted
from agentnave.domain.redaction import Redactor
from agentnave.domain.text import one_line, start_and_end

_SHOWN_CHARS = 300
# More is kept than shown, so that a credential across the cut is still whole when it is masked.
KEPT_CHARS = 600


@dataclass(frozen=True, slots=True)
class LoggedEvent:
    seconds: float
    """Since the start of the invocation."""
    kind: str
    text: str
    tool: str | None = None
    """This and the next are set for the kinds `tool` and `tool_end`."""
    call_id: str | None = None
    """The same at a call's start and at its end, if the CLI gives its calls ids."""
    exit_code: int | None = None
    output: str | None = None
    """For `tool_end`: the start and the end of what the tool gave back."""

    @property
    def line(self) -> str:
        return f"{self.seconds:.1f}s {self.kind}: {self.text}"


@dataclass(frozen=True, slots=True)
class EventPage:
    """Consecutive events of one run."""

    first: int = 0
    """How many events came before them."""
    entries: tuple[LoggedEvent, ...] = ()

    def since(self, position: int) -> tuple[LoggedEvent, ...]:
        return self.entries[max(0, position - self.first) :]

    @property
    def end(self) -> int:
        return self.first + len(self.entries)


class EventLog:
    """Adding is cheap: an event is masked and cut only if it is still kept when somebody reads."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._unread: deque[tuple[Any, ...]] = deque(maxlen=limits.LOGGED_EVENTS)
        """The fields of each event that has not been masked yet."""
        self._entries: deque[LoggedEvent] = deque(maxlen=limits.LOGGED_EVENTS)
        self.count = 0

    def add(self, seconds: float, kind: str, text: str, *details: object) -> None:
        """`details` are the further fields of a `LoggedEvent`, in their order."""
        self._unread.append((seconds, kind, text[:KEPT_CHARS], *details))
        self.count += 1

    def add_tool_start(self, seconds: float, event: ToolStarted, text: str) -> None:
        self.add(seconds, "tool", text, event.tool[:KEPT_CHARS], event.call_id[:KEPT_CHARS] or None)

    def add_tool_end(self, seconds: float, event: ToolEnded) -> None:
        tool, call_id = event.tool[:KEPT_CHARS], event.call_id[:KEPT_CHARS] or None
        if event.exit_code is not None:
            text = f"{tool} exit {event.exit_code}"
        else:
            text = f"{tool} failed" if event.failed else tool
        output = start_and_end(event.output, 2 * KEPT_CHARS)
        self.add(seconds, "tool_end", text, tool, call_id, event.exit_code, output)

    def page(self) -> EventPage:
        while self._unread:
            self._entries.append(
                _shortened(self._redactor.mask(LoggedEvent(*self._unread.popleft())))
            )
        return EventPage(self.count - len(self._entries), tuple(self._entries))


def _shortened(event: LoggedEvent) -> LoggedEvent:
    output = event.output and start_and_end(event.output, _SHOWN_CHARS)
    text = event.text
    if output and (words := " ".join(output.split())):
        text = f"{text}: {start_and_end(words, max(0, _SHOWN_CHARS - len(text) - 2))}"
    seconds = round(event.seconds, 1)
    return replace(event, seconds=seconds, text=one_line(text, _SHOWN_CHARS), output=output)
