"""The latest events of a run, as short values that are safe to show and to store."""

from collections import deque
from dataclasses import dataclass, replace
from typing import TypeVar

from agentnave.domain import limits
from agentnave.domain.events import ToolEnded, ToolStarted
from agentnave.domain.redaction import Redactor
from agentnave.domain.text import one_line, start_and_end

_SHOWN_CHARS = 300
# More is kept than shown, so that a credential across the cut is still whole when it is masked.
KEPT_CHARS = 600
_KEPT_CALL_CHARS = 2 * KEPT_CHARS

_Note = tuple[str, str]
"""The kind and the text of an event that has no more fields."""
_CallEvent = TypeVar("_CallEvent", ToolStarted, ToolEnded)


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
    """Adding is cheap: an event is worded and masked only if it is still kept when it is read."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._unread: deque[tuple[float, _Note | ToolStarted | ToolEnded]] = deque(
            maxlen=limits.LOGGED_EVENTS
        )
        self._entries: deque[LoggedEvent] = deque(maxlen=limits.LOGGED_EVENTS)
        self.count = 0

    def add(self, seconds: float, kind: str, text: str) -> None:
        self._unread.append((seconds, (kind, text[:KEPT_CHARS])))
        self.count += 1

    def add_tool_start(self, seconds: float, event: ToolStarted) -> None:
        if len(event.tool) + len(event.call_id) + len(event.detail) > _KEPT_CALL_CHARS:
            event = _with_short_names(replace(event, detail=event.detail[:KEPT_CHARS]))
        self._unread.append((seconds, event))
        self.count += 1

    def add_tool_end(self, seconds: float, event: ToolEnded) -> None:
        if len(event.tool) + len(event.call_id) + len(event.output) > _KEPT_CALL_CHARS:
            output = start_and_end(event.output, 2 * KEPT_CHARS)
            event = _with_short_names(replace(event, output=output))
        self._unread.append((seconds, event))
        self.count += 1

    def page(self) -> EventPage:
        while self._unread:
            self._entries.append(_shortened(self._redactor.mask(_logged(*self._unread.popleft()))))
        return EventPage(self.count - len(self._entries), tuple(self._entries))


def text_of_call(event: ToolStarted) -> str:
    return f"{event.tool[:KEPT_CHARS]} {event.detail[:KEPT_CHARS]}"


def _with_short_names(event: _CallEvent) -> _CallEvent:
    return replace(event, tool=event.tool[:KEPT_CHARS], call_id=event.call_id[:KEPT_CHARS])


def _logged(seconds: float, event: _Note | ToolStarted | ToolEnded) -> LoggedEvent:
    if isinstance(event, tuple):
        return LoggedEvent(seconds, *event)
    tool, call_id = event.tool, event.call_id or None
    if isinstance(event, ToolStarted):
        return LoggedEvent(seconds, "tool", text_of_call(event), tool, call_id)
    if event.exit_code is not None:
        text = f"{tool} exit {event.exit_code}"
    else:
        text = f"{tool} failed" if event.failed else tool
    return LoggedEvent(seconds, "tool_end", text, tool, call_id, event.exit_code, event.output)


def _shortened(event: LoggedEvent) -> LoggedEvent:
    output = event.output and start_and_end(event.output, _SHOWN_CHARS)
    text = event.text
    if output and (words := " ".join(output.split())):
        text = f"{text}: {start_and_end(words, max(0, _SHOWN_CHARS - len(text) - 2))}"
    seconds = round(event.seconds, 1)
    return replace(event, seconds=seconds, text=one_line(text, _SHOWN_CHARS), output=output)
