"""Asks one of the user's repositories about its files, in ways that write nothing to it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence

from . import Unknown
from .disk import read_whole
from .git import Command
from .listing import STAGE
from .look import Look

_OTHERS = ("--others", "--exclude-standard")
_PURPOSE = "list the work tree"
_SHA256 = re.compile(rb'(?im)^\s*objectformat\s*=\s*"?sha256')
_SPARSE_MARK = b"sdir\0\0\0\0"
_TAIL_BYTES = 256
# Git writes tree objects whenever it expands or collapses a sparse index, even in memory.
_STAY_FULL = ("-c", "index.sparse=false")
_STAY_SPARSE = (
    *("-c", "index.sparse=true", "-c", "sparse.expectFilesOutsideOfPatterns=true"),
    *("-c", "core.sparseCheckout=true", "-c", "core.sparseCheckoutCone=true"),
)
_MAY_REWRITE = re.compile(rb"(?i)filter=|\bident\b|working-tree-encoding|attributesfile|\[include")
_REWRITTEN = ":(exclude,attr:!filter !ident !working-tree-encoding)"


def is_work_tree(directory: bytes) -> bool:
    marker = os.path.join(directory, b".git")
    return os.path.isfile(marker) or os.path.lexists(os.path.join(marker, b"HEAD"))


def top_of(directory: bytes) -> bytes | None:
    while not is_work_tree(directory):
        directory, name = os.path.split(directory)
        if name in (b"", b".git"):
            return None
    return directory


def git_folders_of(top: bytes) -> tuple[bytes, bytes]:
    """The work tree's own Git folder, and the one that it shares with linked work trees."""
    own = os.path.join(top, b".git")
    if (pointer := read_whole(own)).startswith(b"gitdir: "):
        own = os.path.join(top, pointer[8:].rstrip(b"\r\n"))
    return own, os.path.join(own, read_whole(own + b"/commondir").rstrip(b"\r\n"))


class Repository:
    """`prefix` leads from the top of the outermost work tree to this one. It lasts for one look."""

    def __init__(self, look: Look, prefix: bytes) -> None:
        self._look = look
        self.prefix = prefix
        self.root = os.path.normpath(os.path.join(look.root, prefix))
        if not is_work_tree(self.root):
            raise Unknown(f"git could not {_PURPOSE}: its repository is gone")
        own, self._common = git_folders_of(self.root)
        self._own = own
        self.objects = os.path.join(self._common, b"objects")
        self.index = os.path.join(own, b"index")
        self._config = read_whole(os.path.join(self._common, b"config"))
        self.hash_name = "sha256" if _SHA256.search(self._config) else "sha1"
        self._variables: dict[str, str | bytes] = {
            "GIT_CEILING_DIRECTORIES": os.path.dirname(self.root)
        }
        self.indexed_files, self._is_sparse = _about_index(self.index)
        self._is_split = self._divert_split_index()

    @property
    def has_plain_index(self) -> bool:
        return not (self._is_sparse or self._is_split)

    def start_listing(self, *, with_stamps: bool) -> Callable[[], bytes]:
        """Lists the files that Git does not ignore, tracked or not. Call the result to wait.

        `with_stamps` adds what the index knows of each file, which takes several times as long.
        """
        tracked = (*STAGE, "--debug") if with_stamps else STAGE
        if self._is_sparse:
            commands = [self._start_others("-v"), self._start_ls_files(tracked)]
        else:
            commands = [self._start_ls_files((*tracked, *_OTHERS))]
        return lambda: b"".join(command.output(_PURPOSE) for command in commands)

    def start_listing_ignored(self) -> Callable[[], set[bytes]]:
        """Lists the ignored files, and the ignored folders, which end in a slash."""
        command = self._start_others("--ignored", "--directory")

        def ignored() -> set[bytes]:
            paths = command.output(_PURPOSE).split(b"\0")[:-1]
            # A folder that merely holds nothing but ignored files is listed along with them.
            return set(paths).difference(
                path.rstrip(b"/").rpartition(b"/")[0] + b"/" for path in paths
            )

        return ignored

    def rewritten(self, attribute_files: Iterable[bytes]) -> set[bytes]:
        """The tracked files for which Git stores something else, beyond other line ends."""
        environ = self._look.git.environ
        home = environ.get("HOME", "")
        settings = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
        places = (
            *(os.path.join(self.root, path) for path in attribute_files),
            os.path.join(self._common, b"info/attributes"),
            *(f"{settings}/git/attributes", f"{settings}/git/config", f"{home}/.gitconfig"),
            *("/etc/gitattributes", "/etc/gitconfig"),
        )
        # Asking takes as long as the listing, and few repositories have any such file.
        texts = (self._config, *(read_whole(os.fsencode(place)) for place in places))
        if not any(map(_MAY_REWRITE.search, texts)):
            return set()
        output = self._start_ls_files(("-z", "--", _REWRITTEN)).output(_PURPOSE)
        return set(output.split(b"\0")[:-1])

    def ignores(self, path: bytes) -> bool:
        """Whether the ignore rules cover a path. It need not exist."""
        command = self._start(("check-ignore", "--no-index", b"./" + path))
        return bool(command.output(_PURPOSE, also_fine=1))

    def _start_ls_files(self, arguments: Sequence[str]) -> Command:
        if self._is_sparse:
            return self._start((*_STAY_SPARSE, "ls-files", "--sparse", *arguments))
        return self._start((*_STAY_FULL, "ls-files", *arguments))

    def _start_others(self, *options: str) -> Command:
        arguments = (*_STAY_FULL, "ls-files", "-z", *_OTHERS, *options)
        if self._is_sparse:
            # Looking up a file could expand the index. Without one, tracked files are listed too.
            return self._start(arguments, GIT_INDEX_FILE=self.index + b".agentnave-none")
        return self._start(arguments)

    def _start(self, arguments: Sequence[str | bytes], **variables: bytes) -> Command:
        return self._look.git.start(
            ("-C", self.root, "--work-tree=.", *arguments), {**self._variables, **variables}
        )

    def _divert_split_index(self) -> bool:
        """Git touches the shared part of a split index whenever it reads it, so it gets a copy."""
        try:
            names = [name for name in os.listdir(self._own) if name.startswith(b"sharedindex.")]
        except (OSError, ValueError):
            return False
        if names:
            paths = [os.path.join(self._own, name) for name in (*names, b"config.worktree")]
            folder = self._look.git_folder({})
            for path in paths:
                with open(os.path.join(os.fsencode(folder), os.path.basename(path)), "xb") as copy:
                    copy.write(read_whole(path))
            self._variables.update(
                GIT_DIR=folder, GIT_COMMON_DIR=self._common, GIT_INDEX_FILE=self.index
            )
        return bool(names)


def _about_index(path: bytes) -> tuple[int, bool]:
    """How many entries it has, and whether it is sparse."""
    if not os.path.isfile(path):
        return 0, False
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        count = int.from_bytes(file.read(12)[8:], "big")
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return count, _SPARSE_MARK in file.read()
