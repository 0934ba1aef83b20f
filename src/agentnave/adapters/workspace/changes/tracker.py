"""The `ChangeTracker` port. Contents are compared, so a commit neither hides nor adds a change."""

import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import anyio
import anyio.to_thread

from agentnave.adapters.workspace.changes.listing import Git, Listing, is_work_tree
from agentnave.adapters.workspace.changes.tree_state import TreeState
from agentnave.application.ports.changes import Baseline, ChangesUnknown

T = TypeVar("T")

_THREADS = 8
_GRACE_SECONDS = 1


@dataclass(frozen=True, slots=True)
class _Baseline:
    root: str
    compare: Callable[[], Awaitable[Sequence[str]]]

    async def changed_files(self) -> Sequence[str]:
        return await self.compare()


class GitChangeTracker:
    def __init__(self, environ: Mapping[str, str], seconds: float = 20) -> None:
        self._git = Git(environ)
        self._seconds = seconds
        # Every start needs the default thread pool, so a slow disk must not fill that one.
        self._threads = anyio.CapacityLimiter(_THREADS)

    async def baseline(self, cwd: str) -> Baseline | None:
        return await self._in_thread(lambda deadline: self._take(os.fsencode(cwd), deadline))

    def _take(self, cwd: bytes, deadline: float) -> Baseline | None:
        cwd = os.path.realpath(cwd)
        root = _top_of(cwd)
        if root is None:
            return None
        listing = self._git.files(root, deadline, with_index=True)
        if self._is_ignored(root, cwd, listing, deadline):
            raise ChangesUnknown(f"the Git repository at {_text(root)} ignores the files in cwd")
        snapshot = TreeState(root, listing, deadline)

        def compare(deadline: float) -> Sequence[str]:
            names = self._git.files(root, deadline, with_index=False)
            index = cache(lambda: self._git.files(root, deadline, with_index=True))
            paths = snapshot.changed(names, index, deadline)
            return sorted(_text(os.path.relpath(os.path.join(root, path), cwd)) for path in paths)

        return _Baseline(_text(root), lambda: self._in_thread(compare))

    def _is_ignored(self, root: bytes, cwd: bytes, listing: Listing, deadline: float) -> bool:
        """Whether Git ignores `cwd` or all that is in it, so that no change there would be seen."""
        folder = os.path.join(cwd, b"").removeprefix(os.path.join(root, b""))
        if folder and self._git.ignores(root, folder.rstrip(b"/"), deadline):
            return True
        # Under a rule such as `build/*`, only the likes of `.gitkeep` are listed.
        if any(path.startswith(folder) and path[len(folder)] != ord(".") for path in listing):
            return False
        return self._git.ignores(root, folder + b"any-new-file", deadline)

    async def _in_thread(self, work: Callable[[float], T]) -> T:
        deadline = time.monotonic() + self._seconds
        try:
            # The work watches the deadline itself; this one is for a disk that never answers.
            with anyio.fail_after(self._seconds + _GRACE_SECONDS):
                return await anyio.to_thread.run_sync(
                    work, deadline, abandon_on_cancel=True, limiter=self._threads
                )
        except TimeoutError as error:
            raise ChangesUnknown(f"reading the work tree took over {self._seconds:g} s") from error
        except OSError as error:
            raise ChangesUnknown(f"the work tree could not be read: {error.strerror}") from error


def _top_of(directory: bytes) -> bytes | None:
    while not is_work_tree(directory):
        directory, name = os.path.split(directory)
        if name in (b"", b".git"):
            return None
    return directory


def _text(path: bytes) -> str:
    return path.decode(errors="backslashreplace")
