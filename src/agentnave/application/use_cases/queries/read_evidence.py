"""Reading a run's commands and its diff from the evidence store, one page at a time."""

import json
from dataclasses import asdict

from agentnave.application.ports.evidence import EvidenceStore
from agentnave.application.running.evidence_writer import EvidenceWriter
from agentnave.application.running.run import Run
from agentnave.domain.errors import RequestError
from agentnave.domain.evidence import CommandRun
from agentnave.domain.record import RunRecord
from agentnave.domain.redaction import Redactor
from agentnave.domain.text import json_size, prefix_within

# A cursor holds a command's number, and a place in its line, which is shorter than this.
_LINE_PLACES = 10**7

Piece = tuple[str, int | None]
"""A page's text, and where the next one starts. None after a finished run's last page."""


class EvidenceReader:
    def __init__(self, store: EvidenceStore, writer: EvidenceWriter, redactor: Redactor) -> None:
        self._store = store
        self._writer = writer
        self._redactor = redactor

    async def commands(self, found: Run | RunRecord, start: int, room: int) -> Piece:
        """A page ends at a line end, unless one line is longer than a page."""
        if isinstance(found, Run):
            await self._writer.save_commands(found)
        number, place = divmod(start, _LINE_PLACES)
        text = ""
        while piece := await self._store.commands_from(found.id, number):
            for command in piece:
                line = self._line_of(command)[place:]
                if json_size(line[: room + 1]) > room:
                    part = "" if text else prefix_within(line, room)
                    return text + part, number * _LINE_PLACES + place + len(part)
                text, room = text + line, room - json_size(line)
                number, place = number + 1, 0
        result = None if isinstance(found, Run) else found.result
        if result and result.commands and not number:
            raise RequestError("That run's commands are no longer kept.")
        return text, None if result else number * _LINE_PLACES

    async def diff(self, found: Run | RunRecord, start: int, room: int) -> Piece:
        if isinstance(found, Run) or found.result is None:
            raise RequestError("The diff is taken when the run ends. Call wait_agent first.")
        if found.result.changed_files is None:
            raise RequestError(
                "That run has no diff. One is taken in a Git work tree, at every access but "
                "read_only; the result's warnings give any other cause."
            )
        text = ""
        while piece := await self._store.diff_from(found.id, start + len(text)):
            part = prefix_within(piece, room)
            text, room = text + part, room - json_size(part)
            if len(part) < len(piece):
                return text, start + len(text)
        stat = found.result.diff_stat
        if stat and (stat.insertions or stat.deletions) and not (start or text):
            raise RequestError("That run's diff is no longer kept.")
        return text, None

    def _line_of(self, command: CommandRun) -> str:
        facts = asdict(self._redactor.mask(command)) | {"seconds": round(command.seconds, 2)}
        return json.dumps(facts, ensure_ascii=False, separators=(",", ":")) + "\n"
