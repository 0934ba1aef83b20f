"""The calls that the server makes for one run's snapshot.

Arguments and results are plain values, because they may cross a connection.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from . import Unknown
from .git import TimeLimit
from .look import Look
from .patch import Patch
from .repository import Repository, top_of
from .state import Change, TreeState


class SnapshotService:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._deadline = TimeLimit(0)
        self._cwd = b""
        self._state: TreeState | None = None
        self._changes: list[Change] = []
        self._pieces: Iterator[str] = iter(())

    def call(self, method: str, seconds: float, *arguments: object) -> Any:
        """Calls one of the methods below, and gives it that long. Raises `Unknown`."""
        self._deadline = TimeLimit(seconds)
        try:
            return getattr(self, method)(*arguments)
        except TimeoutError:
            raise Unknown(took_too_long(seconds)) from None
        except OSError as error:
            raise Unknown(f"the work tree could not be read: {error.strerror}") from None

    def interrupt(self) -> None:
        """Makes a call in another thread give up."""
        self._deadline.expire()

    def take(self, cwd: str) -> list[str]:
        """The top of the work tree, then those of the repositories in it. Empty outside Git."""
        self._cwd = os.path.realpath(os.fsencode(cwd))
        if (root := top_of(self._cwd)) is None:
            return []
        with Look(root, self._environ, self._deadline) as look:
            state = TreeState(look)
            if self._is_cwd_ignored(look, state):
                raise Unknown(f"the Git repository at {_text(root)} ignores the files in cwd")
        self._state = state
        return [_text(source.root) for source in state.sources]

    def compare(self) -> list[str]:
        """The files that differ now, sorted, and relative to the run's directory."""
        state = self._taken()
        with Look(state.root, self._environ, self._deadline) as look:
            # If the temp folder is in the work tree, private folders come and go in it.
            temp = os.path.realpath(os.fsencode(look.temp))
            private = re.compile(re.escape(temp) + rb"/agentnave-[0-9a-f]{24}/")
            self._changes = [
                change
                for change in state.changes(look)
                if not private.match(os.path.join(state.root, change.path))
            ]
        return sorted(self._name(change.path) for change in self._changes)

    def make_patch(self) -> tuple[int, int, dict[str, str]]:
        """For the last comparison: the lines added and removed, and why each file is left out."""
        state = self._taken()
        with Look(state.root, self._environ, self._deadline) as look:
            patch = Patch(look, state, self._changes)
        self._pieces = patch.pieces()
        left_out = {self._name(path): why for path, why in patch.left_out.items()}
        return patch.insertions, patch.deletions, left_out

    def read_patch(self) -> str:
        """The next piece. Empty at the end."""
        return next(self._pieces, "")

    def forget(self) -> None:
        self._state, self._changes, self._pieces = None, [], iter(())

    def _taken(self) -> TreeState:
        if self._state is None:
            raise Unknown("the snapshot is gone")
        return self._state

    def _name(self, path: bytes) -> str:
        root = self._taken().root
        if root == self._cwd:
            return _text(path)
        return _text(os.path.relpath(os.path.join(root, path), self._cwd))

    def _is_cwd_ignored(self, look: Look, state: TreeState) -> bool:
        """Whether Git ignores `cwd` or all that is in it, so that no change there would be seen."""
        folder = os.path.join(self._cwd, b"")[len(os.path.join(look.root, b"")) :]
        if folder and Repository(look, b"").ignores(folder[:-1]):
            return True
        # Under a rule such as `build/*`, only the likes of `.gitkeep` are listed.
        if state.has_visible_file_in(folder):
            return False
        return Repository(look, b"").ignores(folder + b"any-new-file")


def took_too_long(seconds: float) -> str:
    return f"reading the work tree took over {seconds:g} s"


def _text(path: bytes) -> str:
    return path.decode(errors="backslashreplace")
