"""Asks Git which files make up a work tree.

Only `git ls-files` and `git check-ignore` are used, because they never open a tracked file.
`status`, `diff` and even `diff-files` do, and then run any filter command in the repository's
configuration. The run itself may have written that configuration.
"""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence

from agentnave.application.ports.changes import ChangesUnknown

_SAFE_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # Stops a lazy fetch in versions without the variable above.
    "LC_ALL": "C",
}
_OPTIONS = (
    "--no-pager",
    "--work-tree=.",
    "-c",
    "core.fsmonitor=",
    "-c",
    "core.hooksPath=/dev/null",
)
_LIST = ("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
# Git does not promise the layout of --debug. If it changes, files are hashed instead.
_ENTRY = re.compile(
    rb"(?:\? |[A-Z] (\d+) ([0-9a-f]+) \d\t)([^\0]+)\0"
    rb"(?:  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+)\t.*\n)?(?:  .*\n)*"
)
_SUBMODULE = b"160000"


Indexed = tuple[int, int, int, bytes]
"""A file's ctime and mtime in nanoseconds and its size, and the blob that it held then."""

Listing = dict[bytes, Indexed | None]


def seconds_left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


def is_work_tree(directory: bytes) -> bool:
    marker = os.path.join(directory, b".git")
    return os.path.isfile(marker) or os.path.lexists(os.path.join(marker, b"HEAD"))


class Git:
    def __init__(self, environ: Mapping[str, str]) -> None:
        kept = {k: v for k, v in environ.items() if not k.startswith(("GIT_", "AGENTNAVE_"))}
        self._environ = kept | _SAFE_VARIABLES
        self._program: str | None = None

    def files(self, root: bytes, deadline: float, *, with_index: bool) -> Listing:
        """The files that Git does not ignore, tracked or not, also in inner repositories.

        `with_index` adds what the index knows of each file, which takes several times as long.
        """
        listing: Listing = {}
        output = self._run(root, (*_LIST, "--debug") if with_index else _LIST, deadline)
        for mode, blob, path, ctime, ctime_ns, mtime, mtime_ns, size in _ENTRY.findall(output):
            if mode == _SUBMODULE or path.endswith(b"/"):
                inner = os.path.join(root, path)
                if is_work_tree(inner) and not os.path.islink(inner.rstrip(b"/")):
                    for name, indexed in self.files(inner, deadline, with_index=with_index).items():
                        listing[os.path.join(path, name)] = indexed
            elif size:
                changed_at = int(ctime) * 10**9 + int(ctime_ns)
                listing[path] = changed_at, int(mtime) * 10**9 + int(mtime_ns), int(size), blob
            else:
                listing[path] = None
        return listing

    def ignores(self, root: bytes, path: bytes, deadline: float) -> bool:
        """Whether the ignore rules cover a path under `root`. It need not exist."""
        return bool(self._run(root, ("check-ignore", "--no-index", b"./" + path), deadline))

    def _run(self, root: bytes, arguments: Sequence[str | bytes], deadline: float) -> bytes:
        try:
            done = subprocess.run(
                [self._find(), "-C", root, *_OPTIONS, *arguments],
                env=self._environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds_left(deadline),
            )
        except subprocess.TimeoutExpired as error:
            raise TimeoutError from error
        # `check-ignore` exits with 1 to say "not ignored".
        if done.returncode != 0 and (arguments[0], done.returncode) != ("check-ignore", 1):
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise ChangesUnknown(f"git could not list the work tree: {said[:200]}")
        return done.stdout

    def _find(self) -> str:
        if self._program is None:
            folders = filter(os.path.isabs, os.get_exec_path(self._environ))
            self._program = shutil.which("git", path=os.pathsep.join(folders))
        if self._program is None:
            raise ChangesUnknown("git is not on the server's PATH")
        return self._program
