"""Moves each live run's commands, and at its end its diff, into the evidence store."""

from dataclasses import dataclass, field

import anyio

from agentnave.application.ports.evidence import EvidenceStore
from agentnave.application.ports.store import StoreError
from agentnave.application.running.background import Background
from agentnave.application.running.run import Run
from agentnave.domain.redaction import MASK

_PIECE_CHARS = 512 * 1024
_MASKED_DIFF = f"A secret in the diff was replaced by {MASK}, so git apply may refuse it."


@dataclass(slots=True)
class _Writing:
    lock: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))
    is_due: bool = False
    commands: int = 0
    diff_chars: int = 0
    problems: dict[str, str] = field(default_factory=dict[str, str])
    """By view. Nothing more is stored of a view that has lost a piece."""
    has_masked_diff: bool = False


class EvidenceWriter:
    def __init__(self, store: EvidenceStore, background: Background) -> None:
        self._store = store
        self._background = background
        self._writing: dict[str, _Writing] = {}

    def watch(self, run: Run) -> None:
        """Commands that end during one write share the next."""
        self._writing[run.id] = writing = _Writing()
        log = run.invocation.progress.commands
        # Other servers read a journal, and a crash must lose little of it.
        least = 1 if self._store.outlives_server else _PIECE_CHARS

        def on_change() -> None:
            if log.unsaved_chars >= least and not writing.is_due and self._background.is_open:
                writing.is_due = True
                self._background.spawn(lambda: self.save_commands(run))

        run.watchers.add(on_change)

    async def save_commands(self, run: Run) -> None:
        """On return, every command that has ended so far can be read from the store."""
        if (writing := self._writing.get(run.id)) is None:
            return
        # A piece that has been taken must be stored, even if the reader that waits is cancelled.
        with anyio.CancelScope(shield=True):
            async with writing.lock:
                writing.is_due = False
                await self._save_piece(run, writing)

    async def _save_piece(self, run: Run, writing: _Writing) -> None:
        piece = run.invocation.progress.commands.take_unsaved()
        if not piece or "commands" in writing.problems:
            return
        if self._store.outlives_server:  # Otherwise it is enough to mask those that are read.
            piece = run.invocation.redactor.mask(piece)
        try:
            await self._store.add_commands(run.id, writing.commands, piece)
            writing.commands += len(piece)
        except StoreError as error:
            writing.problems["commands"] = str(error)

    async def save_diff(self, run: Run, piece: str) -> None:
        """`piece` ends at a line end, so that it cuts through no secret."""
        writing, masked = self._writing[run.id], run.invocation.redactor.mask_known(piece)
        if not piece or "diff" in writing.problems:
            return
        writing.has_masked_diff |= masked != piece
        try:
            await self._store.add_diff(run.id, writing.diff_chars, masked)
            writing.diff_chars += len(masked)
        except StoreError as error:
            writing.problems["diff"] = str(error)

    async def finish(self, run: Run) -> list[str]:
        """Stores what is left, and returns the warnings for the result."""
        log = run.invocation.progress.commands
        log.end_turn(run.seconds)
        if log.total:
            await self.save_commands(run)
        writing = self._writing.pop(run.id)
        if log.dropped:
            writing.problems.setdefault("commands", f"{log.dropped} came too fast to be stored")
        warnings = [
            f"The view {view} is incomplete: {why}." for view, why in writing.problems.items()
        ]
        return [*warnings, _MASKED_DIFF] if writing.has_masked_diff else warnings
