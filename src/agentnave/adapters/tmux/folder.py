"""Reads and writes a window's files. A later server knows the window from these alone."""

import fcntl
import json
import logging
import os
import shutil
from pathlib import Path
from typing import TypeVar

from agentnave.adapters.posix.keeper import pane
from agentnave.adapters.stores.codec import from_document, to_json
from agentnave.application.ports.multiplexer import WindowState
from agentnave.domain.record import RunRecord

T = TypeVar("T")

LOG, SIGNALS, PANE = "log", pane.SIGNALS, "pane"
_STATE, _HELD = "notes.json", "held"

logger = logging.getLogger(__name__)


class WindowFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._hold: int | None = None

    def make(self) -> None:
        self.path.mkdir(0o700)
        self.take()
        for name in (LOG, SIGNALS, pane.ALIVE):
            (self.path / name).touch(0o600)

    def take(self) -> bool:
        """Lock the folder until `release` or this server's exit. Return False if that fails."""
        try:
            self._hold = os.open(self.path / _HELD, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._hold, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self.release()
        return self._hold is not None

    def release(self) -> None:
        if self._hold is not None:
            os.close(self._hold)
            self._hold = None

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.release()

    def is_locked(self, name: str) -> bool:
        try:
            with open(self.path / name, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except OSError:
            return True  # Locked, or unknown. Doubt is no reason to close a window.
        return False

    def read(self, name: str) -> str:
        try:
            return (self.path / name).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""

    def save_state(self, state: WindowState) -> None:
        self._save(_STATE, state)

    def state(self) -> WindowState | None:
        return self._load(_STATE, WindowState)

    def save_record(self, record: RunRecord) -> None:
        self._save(f"turn-{record.id}.json", record)

    def records(self) -> list[RunRecord]:
        loaded = (self._load(path.name, RunRecord) for path in self.path.glob("turn-*.json"))
        return sorted(filter(None, loaded), key=lambda record: record.started_at)

    def _save(self, name: str, value: object) -> None:
        try:
            pane.put(str(self.path), name, to_json(value))
        except OSError as error:
            logger.warning("A later server may not find the window in %s: %s", self.path, error)

    def _load(self, name: str, kind: type[T]) -> T | None:
        try:
            return from_document(kind, json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError):
            return None
