"""Real Git repositories, and snapshots of them."""

import json
import os
import stat
import subprocess

from agentnave.adapters.workspace.changes import GitChangeTracker

ENV = {"PATH": os.environ["PATH"]}
_OPTIONS = (
    *("-c", "user.name=test", "-c", "user.email=test@example.invalid"),
    *("-c", "maintenance.auto=false", "-c", "protocol.file.allow=always"),
)


def git(folder, *arguments, text=None):
    command, given = ["git", *_OPTIONS, *arguments], text and text.encode()
    return subprocess.check_output(command, cwd=folder, env=ENV, input=given)


def write(folder, content, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def commit_all(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "work", "--allow-empty")


def repository(folder, *names, options=()):
    folder.mkdir()
    git(folder, "init", "-q", *options)
    if names:
        write(folder, "old", *names)
        commit_all(folder)
    return folder


def contents(folder):
    """Each file's bytes and whether it is executable, and each link's target."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for name in {*folders, *files} - {".git"}:
            path = os.path.join(parent, name)
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                found[os.path.relpath(path, folder)] = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[os.path.relpath(path, folder)] = file.read(), bool(mode & stat.S_IXUSR)
        folders[:] = set(folders) - {".git"}
    return found


class Before:
    def __init__(self, baseline):
        self.baseline = baseline
        self.root = baseline.roots[0]

    async def diff(self):
        """The changes, and the patch as it comes out of JSON."""
        pieces = []

        async def keep(piece):
            assert piece.endswith("\n")
            pieces.append(json.loads(json.dumps(piece, ensure_ascii=False).encode()))

        return await self.baseline.changes(keep), "".join(pieces)

    async def changed_files(self):
        return list((await self.diff())[0].files)


async def baseline(folder, **environ):
    taken = await GitChangeTracker(ENV | environ).baseline(str(folder))
    return taken and Before(taken)
