"""Reading a run back, in pages that join up to the exact whole."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict, dataclass

from agentnave.application.ports.peers import OwnerUnreachable
from agentnave.application.ports.windows import Windows
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.other_runs import OtherRuns
from agentnave.application.running.run import Run, wait_until
from agentnave.application.use_cases.queries.read_evidence import EvidenceReader
from agentnave.domain.errors import RequestError
from agentnave.domain.event_log import LoggedEvent
from agentnave.domain.limits import MIB
from agentnave.domain.record import RunRecord
from agentnave.domain.result import Report
from agentnave.domain.text import json_size, prefix_within
from agentnave.domain.views import WINDOW_VIEWS, View

_OPEN_TEXTS = 64
_OPEN_CHARS = 64 * MIB


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    next_cursor: str | None
    """None at the end of a finished run."""


class Reader:
    def __init__(
        self, finder: RunFinder, windows: Windows, evidence: EvidenceReader, others: OtherRuns
    ) -> None:
        self._others = others
        self._evidence = evidence
        self._finder = finder
        self._windows = windows
        self._open_texts: dict[tuple[str, View], str] = {}
        """The texts of finished runs that are part read, least recently used first."""

    async def read(self, invocation_id: str, view: View, cursor: str | None, room: int) -> Page:
        """`room` bounds the text's size inside a JSON string."""
        start, key = parse_cursor(cursor), (invocation_id, view)
        if start and (whole := self._open_texts.get(key)) is not None:
            return self._page_of_finished(key, whole, start, room)
        found = await self._finder.find(invocation_id)
        if isinstance(found, RunRecord) and found.result is None:
            # Failing that, the journal has the run as it was about a second ago.
            with suppress(OwnerUnreachable):
                if page := await self._others.to_read().read(found.id, view, cursor, room):
                    return Page(*page)
                found = await self._finder.find(found.id)
        if view in (View.COMMANDS, View.DIFF):
            read = self._evidence.diff if view is View.DIFF else self._evidence.commands
            text, end = await read(found, start, room)
            return Page(text, None if end is None else str(end))
        record = found.record() if isinstance(found, Run) else found
        if view is View.EVENTS:
            return _page_of_events(record, start, room)
        if view is View.DETAILS:
            whole = _details(self._finder.report(found))
        elif view in WINDOW_VIEWS:
            whole = await self._windows.text(found.id, whole_log=view is View.LOG)
        else:
            whole = self._text_of(record, view)
        if record.result and view not in WINDOW_VIEWS:
            return self._page_of_finished(key, whole, start, room)
        text = prefix_within(whole[start : start + room], room)
        end = start + len(text)
        if end < len(whole):
            return Page(text, str(end))
        if record.result:
            return Page(text, None)
        # A live run's latest text is replaced as it goes on, so there is no place to go on from.
        return Page(text, "0" if view in (View.OUTPUT, View.SCREEN) else str(end))

    def _page_of_finished(self, key: tuple[str, View], whole: str, start: int, room: int) -> Page:
        """Keeps the text until its last page is read, so that only the first page loads it."""
        text = prefix_within(whole[start : start + room], room)
        self._open_texts.pop(key, None)
        if (end := start + len(text)) >= len(whole):
            return Page(text, None)
        texts = self._open_texts
        while texts and (len(texts) >= _OPEN_TEXTS or sum(map(len, texts.values())) > _OPEN_CHARS):
            del texts[next(iter(texts))]
        texts[key] = whole
        return Page(text, str(end))

    async def follow(self, invocation_id: str) -> AsyncIterator[LoggedEvent]:
        """The run's events, from its first kept one up to its end."""
        found, seen = await self._finder.find(invocation_id), 0
        while isinstance(found, RunRecord) and found.result is None:
            page = None
            with suppress(OwnerUnreachable):
                page = await self._others.to_read().events_after(found.id, seen)
            if page is None:
                found = await self._others.until_finished(found)
                break
            for event in page.entries:
                yield event
            seen = page.end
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
    names = (
        *("error", "verification", "denied_tools", "changed_files", "earlier_outputs"),
        *("warnings", "approval"),
    )
    if approval := facts.get("approval"):
        facts["approval"] = {key: value for key, value in approval.items() if value}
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
