"""The tools for one look at a work tree, none of which outlasts it."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence

from .. import Refusal, scratch
from . import Unknown
from .disk import Disk
from .git import Command, Git, TimeLimit
from .spool import Spool

# Its stdin ends once this process and all its Git commands are gone, however they ended.
_JANITOR = 'trap "" HUP INT QUIT TERM; read _; exec rm -rf -- "$@"'
_NO_CONVERSIONS = b"* -text -eol -crlf -filter -ident -working-tree-encoding\n"
_SHA256 = b"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
_NO_CONFIGURATION = {
    "HOME": None,
    "XDG_CONFIG_HOME": None,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}


class Look:
    """A context manager. The private folder is made only if it is needed."""

    def __init__(self, root: bytes, environ: Mapping[str, str], deadline: TimeLimit) -> None:
        self.root = root
        self.deadline = deadline
        self.git = Git(environ, deadline)
        self._scratch = scratch.Scratch(scratch.new_path(environ))
        self.temp = os.path.dirname(self._scratch.path)
        self._janitor: subprocess.Popen[bytes] | None = None
        self._repositories: dict[str, tuple[str, str]] = {}
        self.disk = Disk(root)

    def __enter__(self) -> Look:
        return self

    def __exit__(self, *_: object) -> None:
        self.git.close()
        self.disk.close()
        if self._janitor:
            self._scratch.remove()
            with self._janitor:
                self._janitor.kill()

    def spool(self) -> Spool:
        return Spool(self.temp)

    def folder(self) -> str:
        """A new empty private folder."""
        self._post_janitor()
        try:
            return self._scratch.folder()
        except Refusal as refusal:
            raise Unknown(str(refusal).rstrip(".")) from None

    def git_folder(self, files: Mapping[str, bytes]) -> str:
        """A new private `GIT_DIR`. Whoever could write there could make Git run a command."""
        self._post_janitor()
        try:
            folder = self._scratch.unreachable_folder()
        except OSError:
            folder = self.folder()
        for name in ("refs", "info"):
            os.mkdir(os.path.join(folder, name))
        for name, content in {"HEAD": b"ref: refs/heads/none\n", **files}.items():
            with open(os.path.join(folder, name), "xb") as file:
                file.write(content)
        return folder

    def start_private(
        self,
        hash_name: str,
        arguments: Sequence[str | bytes],
        variables: Mapping[str, str | bytes],
        stdin: int = subprocess.DEVNULL,
        stdout: int = subprocess.PIPE,
    ) -> Command:
        """Starts Git in a private repository, which nothing of the user's configures."""
        if hash_name not in self._repositories:
            config = _SHA256 if hash_name == "sha256" else b""
            files = {
                "config": config + b"[core]\nbare = true\n",
                "info/attributes": _NO_CONVERSIONS,
            }
            self._repositories[hash_name] = self.git_folder(files), self.folder()
        folder, objects = self._repositories[hash_name]
        places = {"GIT_DIR": folder, "GIT_OBJECT_DIRECTORY": objects}
        return self.git.start(
            arguments, {**_NO_CONFIGURATION, **places, **variables}, stdin, stdout
        )

    def _post_janitor(self) -> None:
        """Starts the process that removes the private folder if this one is killed."""
        if self._janitor is None:
            self._janitor = subprocess.Popen(
                ["/bin/sh", "-c", _JANITOR, "agentnave-janitor", *self._scratch.places],
                env={"PATH": os.pathsep.join(filter(None, (os.defpath, self.git.search_path)))},
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert self._janitor.stdin
            self.git.inherited = (self._janitor.stdin.fileno(),)
