"""One run's private temporary folder.

It is made on first use. Its path is chosen outside the keeper, so that the server or the
watchdog can remove it if the keeper is killed.
"""

from __future__ import annotations

import os
import sys

from . import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping


# Each sandbox on Linux gets a /dev of its own, so no sandboxed command can see what is in here.
_SHARED_MEMORY = "/dev/shm"
UNREACHABLE_NAME = "agentnave-unreachable"
"""Elsewhere, Seatbelt's profile closes every folder of this name."""
_LONGEST_PATH = 700
"""One more name after it still fits in the 1,024 bytes that macOS allows."""


def new_path(environ: Mapping[str, str]) -> str:
    parent = environ.get("TMPDIR", "")
    if not (os.path.isabs(parent) and os.path.isdir(parent)):
        parent = "/tmp"
    return os.path.join(parent, f"agentnave-{os.urandom(12).hex()}")


class Scratch:
    def __init__(self, path: str) -> None:
        self.path = path
        self._files: dict[tuple[str, str], str] = {}
        self._folders = 0

    def folder(self) -> str:
        """A new empty folder."""
        try:
            if not self._folders:
                os.mkdir(self.path, 0o700)
            self._folders += 1
            path = os.path.join(self.path, str(self._folders))
            os.mkdir(path, 0o700)
        except OSError as error:
            raise self._refusal(error) from None
        return path

    def unreachable_folder(self) -> str:
        """A new empty folder that no sandboxed command can read or change. Raises `OSError`."""
        if sys.platform != "linux":
            path = os.path.join(self.folder(), UNREACHABLE_NAME)
        else:
            if not os.path.isdir(self._in_shared_memory):
                os.mkdir(self._in_shared_memory, 0o700)
            path = os.path.join(self._in_shared_memory, os.urandom(4).hex())
        os.mkdir(path, 0o700)
        return path

    @property
    def _in_shared_memory(self) -> str:
        # A terminal window's folder is called `private`, under a folder with the window's id.
        parent, name = os.path.split(self.path)
        own = name if name.startswith("agentnave-") else f"agentnave-{os.path.basename(parent)}"
        return os.path.join(_SHARED_MEMORY, own)

    def file(self, name: str, content: str) -> str:
        if (name, content) not in self._files:
            path = os.path.join(self.folder(), os.path.basename(name))
            try:
                fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                with open(fd, "wb") as file:
                    file.write(content.encode(errors="replace"))
            except OSError as error:
                raise self._refusal(error) from None
            self._files[name, content] = path
        return self._files[name, content]

    def copy_of(self, source: str, without: Collection[str], shared: Collection[str]) -> str:
        from .folder_copy import fill

        try:
            fill(path := self.unreachable_folder(), source, without, shared)
        except OSError as error:
            raise Refusal(
                f"Could not make this run's copy of {source}: {error}.",
                "Use another provider, or ask the user to put that right.",
            ) from None
        return path

    @property
    def places(self) -> tuple[str, str]:
        """The folders that hold all the others, whether or not they exist yet."""
        return self.path, self._in_shared_memory

    def remove(self) -> None:
        for place in self.places:
            _remove(place)

    def _refusal(self, error: OSError) -> Refusal:
        parent = os.path.dirname(self.path)
        return Refusal(
            f"Could not write the run's private files in {parent}: {error.strerror}.",
            "Free some space there, or point TMPDIR elsewhere, then retry.",
        )


def _remove(path: str, depth: int = 0, top: str = "") -> list[str]:
    """Remove as much as possible, and follow no link.

    A command can nest folders deeper than a path may be long. So a folder with a long path is moved
    up into `top`, and the new paths of those are returned.

    `shutil` is not used, because importing it takes longer than ending a run.
    """
    moved: list[str] = []
    try:
        if os.path.islink(path) or not os.path.isdir(path):
            os.unlink(path)
            return moved
        os.chmod(path, 0o700)
        if depth > 1 and len(os.fsencode(path)) > _LONGEST_PATH:
            os.rename(path, higher := os.path.join(top, os.urandom(12).hex()))
            return [higher]
        for name in os.listdir(path):
            moved += _remove(os.path.join(path, name), depth + 1, top or path)
        while moved and not depth:
            moved += _remove(moved.pop(), 1, path)
        os.rmdir(path)
    except OSError:
        pass
    return moved
