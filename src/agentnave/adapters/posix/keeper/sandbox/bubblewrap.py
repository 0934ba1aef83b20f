"""The sandbox on Linux: bubblewrap's namespaces and mounts, and a system-call filter."""

from __future__ import annotations

import contextlib
import os
import threading

from . import Unavailable, environment, seccomp
from .bubblewrap_process import BubblewrapProcess
from .outer_ignores import outer_ignore_rules
from .protection import Protection
from .rules import has_something_to_hide, is_within
from .scan import GIT_FOLDER_MARK, Scan, paths_at_top
from .spare import Spare

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from .rules import Rules

_MOST_PROTECTED = 1000
_ISOLATION = (
    # Without the first two, root would keep the power to undo the mounts.
    *("--unshare-user", "--cap-drop", "ALL", "--unshare-pid", "--unshare-ipc", "--new-session"),
    "--die-with-parent",
)


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, rules: Rules, layers_caches: bool) -> None:
        """`layers_caches` needs bubblewrap 0.11. It shows the user's caches, and drops writes."""
        if "/" in rules.writable or rules.is_writable("/dev/shm"):
            raise Unavailable("a sandbox cannot have / or /dev writable; choose a narrower folder")
        if (program := rules.find_program("bwrap")) is None:
            raise Unavailable("bwrap is not on PATH; install the package bubblewrap")
        self._rules = rules
        calls = seccomp.program()
        self._caches = environment.existing_caches(rules) if layers_caches else {}
        variables = environment.variables_for(rules, self._caches)
        isolation = _ISOLATION if rules.has_network else (*_ISOLATION, "--unshare-net")
        self._spare = Spare(lambda: BubblewrapProcess(program, isolation, variables, calls))
        self._empty_file = os.path.join(os.path.dirname(rules.temp), "empty")
        open(self._empty_file, "w").close()
        self._at_top = paths_at_top(rules)
        # Any other placeholder would mislead: `ls` would show it, or `mkdir .github` would fail.
        dot_names = [name for name in rules.protected_names if name[0] == "." and "/" not in name]
        self._coverable = {
            os.path.join(root, name) for root in rules.writable for name in dot_names
        }
        self._ignore_file = os.path.join(os.path.dirname(rules.temp), "exclude")
        with open(self._ignore_file, "wb") as file:
            file.write(outer_ignore_rules(rules.cwd))
        marks = (os.path.join(root, GIT_FOLDER_MARK) for root in rules.writable)
        self._fixed = list(filter(rules.is_writable, (*rules.protected, *rules.hidden, *marks)))
        self._scan = Scan(rules)
        self._scanning = threading.Lock()
        self._found: set[str] = set()
        """The deeper protected paths, as of the last search."""
        self._created: set[str] = set()
        """Those that this run's commands made. They stay writable."""
        self._named: set[str] = set()
        """Those that were reported as made."""

    def start(
        self, argv: Sequence[str], cwd: str, path: str, after_reply: contextlib.ExitStack
    ) -> BubblewrapProcess:
        found, existing = self._search()
        if len(existing) > _MOST_PROTECTED:
            raise Unavailable(
                f"cwd and extra_dirs hold over {_MOST_PROTECTED:,} protected paths; "
                "choose narrower ones"
            )
        protection = Protection(self._rules)
        after_reply.callback(protection.release)
        # It is taken first, so that a new one loads while the placeholders are made.
        process = self._spare.take()
        after_reply.callback(process.close)
        self._protect(protection, existing)
        options = ("--chdir", cwd, "--setenv", "PATH", path, *self._mounts(protection))
        process.begin(argv, options, protection, lambda: self._created_since(found))
        return process

    def expect_another(self) -> None:
        self._spare.refill()

    def close(self) -> None:
        self._spare.close()

    def _protect(self, protection: Protection, existing: Iterable[str]) -> None:
        for path in self._at_top:
            protection.add(path, even_if_absent=True, may_cover=path in self._coverable)
        for path in self._fixed:
            protection.add(path, even_if_absent=True)
        for path in (*existing, *_agentnave_folders(self._rules)):
            protection.add(path, even_if_absent=False)

    def _search(self) -> tuple[set[str], set[str]]:
        """The deeper protected paths, and those of them that no command made."""
        with self._scanning:
            self._found = found = self._scan.protected_paths()
            # What comes back under the name of one that has gone may be the user's.
            self._created &= found
            self._named &= found
            return found, found - self._created

    def _created_since(self, at_start: set[str]) -> list[str]:
        """One that a later command has met is named too, but stays protected."""
        with self._scanning:
            before, found = self._found, self._scan.protected_paths()
            self._created = (self._created & found) | (found - before)
            new = found - at_start - self._named
            self._found, self._named = found, (self._named & found) | new
        return sorted(new)

    def _mounts(self, protection: Protection) -> Iterator[str]:
        """A later mount covers an earlier one, so the order is from the weakest rule up."""
        rules = self._rules
        yield from ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
        caches = _outermost(self._caches.values())
        holding = [cache for cache in caches if any(is_within(r, cache) for r in rules.writable)]
        yield from _layers(holding)
        # A folder with a mount on it cannot be renamed, even once that mount is covered. Left
        # uncovered, it would make a rename into the folder fail as one across devices.
        inner_roots = [root for root in rules.writable if root not in _outermost(rules.writable)]
        for folder in sorted(protection.pinned.union(*map(_with_parents, inner_roots)))[::-1]:
            if rules.is_writable(folder):
                yield from ("--tmpfs", folder)
        for root in _outermost(rules.writable):
            yield from ("--bind", root, root)
        yield from _layers(cache for cache in caches if cache not in holding)
        read_only = _outermost(protection.read_only)
        for path in read_only:
            yield from ("--ro-bind", path, path)
            # A work tree such as .claude/worktrees/a may be the very folder to work in.
            if is_within(rules.cwd, path) and rules.cwd != path and rules.is_writable(rules.cwd):
                yield from ("--bind", rules.cwd, rules.cwd)
                for inner in _outermost(p for p in protection.read_only if is_within(p, rules.cwd)):
                    yield from ("--ro-bind", inner, inner)
        for path in sorted(protection.covered):
            if path == os.path.join(rules.cwd, ".git"):
                yield from ("--tmpfs", path, "--ro-bind", self._ignore_file, f"{path}/info/exclude")
                yield from ("--remount-ro", path)
            else:
                yield from ("--perms", "0555", "--tmpfs", path)
        yield from self._hiding()
        yield from ("--bind", rules.temp, rules.temp)

    def _hiding(self) -> Iterator[str]:
        for path in _outermost(filter(has_something_to_hide, self._rules.hidden)):
            if os.path.isdir(path):
                yield from ("--perms", "0111", "--tmpfs", path)
            elif os.path.isfile(path):
                yield from ("--ro-bind", self._empty_file, path)


def _layers(caches: Iterable[str]) -> Iterator[str]:
    for cache in caches:
        yield from ("--overlay-src", cache, "--tmp-overlay", cache)


def _agentnave_folders(rules: Rules) -> list[str]:
    """This run's and other runs' private files, if the folder that holds them is writable."""
    parents = {os.path.realpath(rules.environ.get("TMPDIR") or "/tmp"), "/tmp"}
    return [os.path.dirname(os.path.dirname(rules.temp))] + [
        os.path.join(parent, name)
        for parent in filter(rules.is_writable, parents)
        for name in os.listdir(parent)
        if name.startswith("agentnave-")
    ]


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path + "/"):
        if not (kept and is_within(path, kept[-1])):
            kept.append(path)
    return kept


def _with_parents(path: str) -> list[str]:
    return [path, *_with_parents(os.path.dirname(path))] if path != "/" else []
