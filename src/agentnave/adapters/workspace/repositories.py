"""The Git commands that worktrees need. None of them runs a hook or a filter."""

import os
from collections.abc import Mapping
from contextlib import closing, suppress

from agentnave.adapters.posix.keeper.snapshot import Unknown, listing
from agentnave.adapters.posix.keeper.snapshot.git import Git, TimeLimit
from agentnave.adapters.posix.keeper.snapshot.repository import is_work_tree
from agentnave.adapters.workspace.files import Files
from agentnave.adapters.workspace.registration_lock import registration_lock

COMMAND_SECONDS = 120

_LIST = ("-c", "index.sparse=false", "ls-files", "-z")
_UNTRACKED = ("--others", "--exclude-standard")
_NOBODY = ("-c", "user.name=AgentNave", "-c", "user.email=none")


class Repositories:
    """`root` is the top of a work tree. A failure raises `Unknown` or `TimeoutError`."""

    def __init__(self, environ: Mapping[str, str], limit: TimeLimit | None = None) -> None:
        """With no `limit` for the whole work, each command has one of its own."""
        self._environ = environ
        self._limit = limit

    def check_time(self) -> None:
        if self._limit:
            self._limit.check()

    def index_listing(self, root: str) -> bytes:
        """All that the index knows of each file, after the untracked files."""
        arguments = (*_LIST, "-v", "--stage", "--debug", *_UNTRACKED)
        return self._run(root, "list the work tree", *arguments)

    def visible(self, files: Files, prefix: str = "") -> list[str]:
        """The paths that Git does not ignore, also in the repositories inside. Some may be gone."""
        root = os.path.join(files.root, prefix)
        lines = self._run(root, "list the work tree", *_LIST, "-v", "--stage", *_UNTRACKED)
        paths = [prefix + os.fsdecode(path) for path in listing.paths(lines)]
        found = [path for path in paths if not path.endswith("/")]
        for inner in {path for path in paths if path.endswith("/")}:
            if is_repository(files, inner):
                found += self.visible(files, inner)
        return found

    def ignored(self, root: str) -> list[str]:
        """Files, and whole folders, which end in a slash."""
        arguments = (*_LIST, *_UNTRACKED, "--ignored", "--directory")
        return _names(self._run(root, "list the ignored files", *arguments))

    def untracked_matching(self, root: str, rules_file: str) -> list[str]:
        """Those that rules in the syntax of `.gitignore` match, be they ignored or not."""
        arguments = (*_LIST, "--others", "--ignored", f"--exclude-from={rules_file}")
        return _names(self._run(root, f"read {os.path.basename(rules_file)}", *arguments))

    def ignores(self, root: str, path: str) -> bool:
        """A path with a tracked file in it is not ignored."""
        return bool(self._run(root, "read its rules", "check-ignore", f"./{path}", also_fine=1))

    def head(self, root: str) -> str:
        """Empty before the first commit."""
        arguments = ("rev-parse", "--quiet", "--verify", "HEAD")
        return self._run(root, "read HEAD", *arguments, also_fine=1).decode().strip()

    def last_commit_made(self, root: str) -> str:
        """In that work tree, even if its HEAD has left it since. Empty if there is none."""
        arguments = ("rev-list", "--walk-reflogs", "--grep-reflog=^commit", "-1", "HEAD", "--")
        return self._run(root, "read the reflog", *arguments).decode().strip()

    def add_worktree(self, root: str, path: str, commit: str) -> str:
        """Registers an empty worktree on no branch, and returns its commit."""
        purpose = "add a worktree"
        if not commit:
            tree = self._run(root, purpose, "mktree").decode().strip()
            made = self._run(root, purpose, *_NOBODY, "commit-tree", "-m", "Empty", tree)
            commit = made.decode().strip()
        # With --force, Git replaces a registration that outlived its folder.
        options = ("--quiet", "--force", "--no-checkout", "--detach")
        with registration_lock(root, self.check_time):
            self._run(root, purpose, "worktree", "add", *options, path, commit)
        return commit

    def index_path(self, root: str) -> str:
        found = self._run(root, "find the index", "rev-parse", "--absolute-git-dir")
        return os.path.join(os.fsdecode(found.removesuffix(b"\n")), "index")

    def forget_worktree(self, root: str, path: str) -> None:
        """For one whose folder is gone. `git worktree prune` would also drop the user's own."""
        # The repository may be gone too.
        with suppress(Unknown), registration_lock(root, self.check_time):
            self._run(root, "remove a worktree", "worktree", "remove", "--force", "--force", path)

    def blob(self, root: str, name: str) -> bytes | None:
        try:
            return self._run(root, "read a file", "cat-file", "blob", name)
        except Unknown:
            return None

    def merge(self, present: str, earlier: str, changed: str) -> bytes | None:
        """Merges three files by their lines. None for a conflict, or for binary files."""
        with closing(self._git()) as git:
            command = git.start(("merge-file", "-p", "-q", present, earlier, changed), {})
            try:
                return command.output("merge")
            except Unknown:
                return None

    def _git(self) -> Git:
        return Git(self._environ, self._limit or TimeLimit(COMMAND_SECONDS))

    def _run(self, root: str, purpose: str, *arguments: str, also_fine: int = 0) -> bytes:
        # Without the ceiling, a work tree that has lost its .git would be taken for an outer one.
        ceiling = {"GIT_CEILING_DIRECTORIES": os.path.dirname(root.rstrip("/"))}
        with closing(self._git()) as git:
            command = git.start(("-C", root, "--work-tree=.", *arguments), ceiling)
            return command.output(purpose, also_fine)


def is_repository(files: Files, folder: str) -> bool:
    """`folder` ends in a slash."""
    has_marker = files.status(f"{folder}.git") is not None
    return has_marker and is_work_tree(os.fsencode(f"{files.root}/{folder}"))


def _names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
