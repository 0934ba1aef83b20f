"""Keeps one bubblewrap process loaded and waiting, which spares the next command about 2 ms."""

from __future__ import annotations

import contextlib
import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .bubblewrap_process import BubblewrapProcess


class Spare:
    """There is none before the first `refill`, so a run without commands pays nothing."""

    def __init__(self, start: Callable[[], BubblewrapProcess]) -> None:
        self._start = start
        self._process: BubblewrapProcess | None = None
        self._lock = threading.Lock()
        self._is_wanted = threading.Event()
        self._is_closed = False
        self._starter: threading.Thread | None = None

    def take(self) -> BubblewrapProcess:
        """The waiting process, or else a new one."""
        with self._lock:
            process, self._process = self._process, None
        if process is None:
            return self._start()
        if process.has_ended():
            process.close()
            return self._start()
        return process

    def refill(self) -> None:
        with self._lock:
            if self._starter is None:
                self._starter = threading.Thread(target=self._keep_filled, daemon=True)
                self._starter.start()
        self._is_wanted.set()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._process is not None:
                self._process.close()
                self._process = None

    def _keep_filled(self) -> None:
        """Never returns: `--die-with-parent` kills a sandbox when the thread that made it ends."""
        while self._is_wanted.wait():
            self._is_wanted.clear()
            # The next command meets the same error, and reports it.
            with self._lock, contextlib.suppress(OSError):
                if self._process is None and not self._is_closed:
                    self._process = self._start()
