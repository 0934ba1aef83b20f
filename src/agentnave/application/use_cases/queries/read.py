"""Reading a run back, in pages that join up to the exact whole."""

import json
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass
from enum import StrEnum

from agentnave.application.ports.windows import Windows
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.run import Run, wait_until
from agentnave.domain.errors import RequestError
from agentnave.domain.event_log import LoggedEvent
from agentnave.domain.record import RunRecord
from agentnave.domain.result import Report
from agentnave.domain.text import json_size, prefix_within


class View(StrEnum):
    EVENTS = "events"
    OUTPUT = "output"
    STRUCTURED_OUTPUT = "structured_output"
    STDERR = "stderr"
    PROMPT = "prompt"
    DETAILS = "details"
    """As JSON: a result's lists and error, or a live run's approval request."""
    SCREEN = "screen"
    LOG = "log"


WINDOW_VIEWS = (View.SCREEN, View.LOG)


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    next_cursor: str | None
    """None at the end of a finished run."""


class Reader:
    def __init__(self, finder: RunFinder, windows: Windows) -> None:
        self._finder = finder
        self._windows = windows

    async def read(self, invocation_id: str, view: View, cursor: str | None, room: int) -> Page:
        """`room` bounds the text's size inside a JSON string."""
        found = await self._finder.find(invocation_id)
        record = found.record() if isinstance(found, Run) else found
        start = parse_cursor(cursor)
        if view is View.EVENTS:
            return _page_of_events(record, start, room)
        if view is View.DETAILS:
            whole = _details(self._finder.report(found))
        elif view in WINDOW_VIEWS:
            whole = await self._windows.text(found.id, whole_log=view is View.LOG)
        else:
            whole = self._text_of(record, view)
        text = prefix_within(whole[start : start + room], room)
        end = start + len(text)
        if end < len(whole):
            return Page(text, str(end))
        if record.result:
            return Page(text, None)
        # A live run's latest text is replaced as it goes on, so there is no place to go on from.
        return Page(text, "0" if view in (View.OUTPUT, View.SCREEN) else str(end))

    async def follow(self, invocation_id: str) -> AsyncIterator[LoggedEvent]:
        """The run's events from its first kept one; for a run of this server, up to its end."""
        found, seen = await self._finder.find(invocation_id), 0
        while True:
            live = found if isinstance(found, Run) and not found.invocation.result else None
            page = found.invocation.log.page() if isinstance(found, Run) else found.events
            for event in page.since(seen):
                yield event
            seen = page.end
            if live is None:
                return
            await _wait_for_more(live, seen)

    def _text_of(self, record: RunRecord, view: View) -> str:
        result = record.result
        match view:
            case View.PROMPT:
                return record.request.prompt
            case View.STDERR:
                return record.stderr
            case View.OUTPUT:
                return result.output if result else record.partial_text
            case _:
                return (result and result.structured_json) or ""


def _details(report: Report) -> str:
    facts = asdict(report.result or report.snapshot or report)
    names = ("error", "denied_tools", "changed_files", "earlier_outputs", "warnings", "approval")
    return json.dumps({name: facts[name] for name in names if facts.get(name)}, ensure_ascii=False)


def parse_cursor(cursor: str | None) -> int:
    if cursor is None:
        return 0
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 16):
        raise RequestError("Unknown cursor. Pass a next_cursor as it was given, or leave it out.")
    return int(cursor)


async def _wait_for_more(run: Run, seen: int) -> None:
    await wait_until([run], lambda: run.invocation.result or run.invocation.log.count > seen)


def _page_of_events(record: RunRecord, start: int, room: int) -> Page:
    events = record.events
    text = (
        f"[{events.first - start} earlier events were not kept]\n" if start < events.first else ""
    )
    end, room = max(start, events.first), room - json_size(text)
    for line in (event.line for event in events.since(start)):
        room -= json_size(f"{line}\n")
        if room < 0 and text:
            return Page(text, str(end))
        text += f"{line}\n"
        end += 1
    return Page(text, None if record.result else str(end))
