"""The sandbox on Linux: bubblewrap's namespaces and mounts, and a system-call filter."""

from __future__ import annotations

import contextlib
import os
import re
import threading

from ..signals import KILL
from . import Unavailable, environment, seccomp
from .connections import ConnectionCounters
from .outer_ignores import outer_ignore_rules
from .process import ConfinedProcess
from .protection import Protection
from .rules import has_something_to_hide, is_within
from .scan import GIT_FOLDER_MARK, Scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    from .rules import Rules

_MOST_PROTECTED = 1000
_ISOLATION = (
    # Without the first two, root would keep the power to undo the mounts.
    *("--unshare-user", "--cap-drop", "ALL", "--unshare-pid", "--unshare-ipc", "--new-session"),
    *("--die-with-parent", "--seccomp", "3", "--info-fd", "4", "--block-fd", "5"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    # bubblewrap then exits only once every process inside is gone.
    "--as-pid-1",
)
# Process 1 ignores most signals, so the command must not be process 1 itself.
_FIRST_PROCESS = ("/bin/sh", "-c", '"$@"; exit $?', "sh")


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, rules: Rules, layers_caches: bool) -> None:
        """`layers_caches` needs bubblewrap 0.11. It shows the user's caches, and drops writes."""
        if "/" in rules.writable or rules.is_writable("/dev/shm"):
            raise Unavailable("a sandbox cannot have / or /dev writable; choose a narrower folder")
        if (program := rules.find_program("bwrap")) is None:
            raise Unavailable("bwrap is not on PATH; install the package bubblewrap")
        self._program = program
        self._rules = rules
        self._filter = seccomp.program()
        self._caches = environment.existing_caches(rules) if layers_caches else {}
        self._variables = environment.variables_for(rules, self._caches)
        self._empty_file = os.path.join(os.path.dirname(rules.temp), "empty")
        open(self._empty_file, "w").close()
        self._at_top = {
            os.path.join(root, name) for root in rules.writable for name in rules.protected_names
        }
        # Any other placeholder would mislead: `ls` would show it, or `mkdir .github` would fail.
        dot_names = [name for name in rules.protected_names if name[0] == "." and "/" not in name]
        self._coverable = {
            os.path.join(root, name) for root in rules.writable for name in dot_names
        }
        self._ignore_file = os.path.join(os.path.dirname(rules.temp), "exclude")
        with open(self._ignore_file, "wb") as file:
            file.write(outer_ignore_rules(rules.cwd))
        self._scan = Scan(rules)
        self._scanning = threading.Lock()
        self._found: set[str] = set()
        self._created: set[str] = set()
        """The deeper protected paths that this run's commands made. They stay writable."""

    def start(
        self, argv: Sequence[str], cwd: str, path: str, after_reply: contextlib.ExitStack
    ) -> ConfinedProcess:
        protection = Protection(self._rules)
        after_reply.callback(protection.release)
        self._protect(protection)
        isolation = _ISOLATION if self._rules.has_network else (*_ISOLATION, "--unshare-net")
        options = (*isolation, *self._mounts(protection), "--chdir", cwd)
        return _BubblewrapProcess(
            [self._program, *options, "--", *_FIRST_PROCESS, *argv],
            {**self._variables, "PATH": path},
            self._filter,
            protection,
            self._newly_created,
            after_reply,
        )

    def _protect(self, protection: Protection) -> None:
        rules = self._rules
        with self._scanning:
            self._found = self._scan.protected_paths() - self._at_top
            existing = self._found - self._created
        if len(existing) > _MOST_PROTECTED:
            raise Unavailable(
                f"cwd and extra_dirs hold over {_MOST_PROTECTED:,} protected paths; "
                "choose narrower ones"
            )
        for path in self._at_top:
            protection.add(path, even_if_absent=True, may_cover=path in self._coverable)
        marks = (os.path.join(root, GIT_FOLDER_MARK) for root in rules.writable)
        for path in (*rules.protected, *rules.hidden, *marks):
            protection.add(path, even_if_absent=True)
        for path in (*existing, *_agentnave_folders(rules)):
            protection.add(path, even_if_absent=False)

    def _newly_created(self) -> list[str]:
        with self._scanning:
            new = self._scan.protected_paths() - self._at_top - self._found - self._created
            self._created |= new
        return sorted(new)

    def _mounts(self, protection: Protection) -> Iterator[str]:
        """A later mount covers an earlier one, so the order is from the weakest rule up."""
        rules = self._rules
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


class _BubblewrapProcess(ConfinedProcess):
    def __init__(
        self,
        argv: Sequence[str],
        variables: dict[str, str],
        seccomp_filter: bytes,
        protection: Protection,
        newly_created: Callable[[], list[str]],
        after_reply: contextlib.ExitStack,
    ) -> None:
        self._protection, self._newly_created = protection, newly_created
        self.placeholders = {os.path.basename(path) for path in protection.covered}
        with contextlib.ExitStack() as pipes:
            (rules, give_rules), (info, give_info), (go, give_go) = os.pipe(), os.pipe(), os.pipe()
            for end in (rules, info, go, give_go):
                pipes.callback(os.close, end)
            os.write(give_rules, seccomp_filter)
            os.close(give_rules)
            try:
                super().__init__(argv, variables, (rules, give_info, go))
            finally:
                os.close(give_info)
            # The command starts when `give_go` is closed, by which time its counters are open.
            self._first_pid = _first_pid_in(info)
            self._counters = ConnectionCounters(self._first_pid or 0)
            after_reply.callback(self._counters.close)

    def kill(self) -> None:
        """Ends process 1 inside, so that bubblewrap's exit still means that all are gone."""
        if self._first_pid is None:
            super().kill()
        elif not self.has_ended():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._first_pid, KILL)

    def undo_forbidden_changes(self) -> None:
        self._protection.restore()

    def failed_connections(self) -> set[str] | None:
        return self._counters.failures()

    def finish(self) -> tuple[list[str], list[str]]:
        super().finish()
        self._protection.restore()
        return self._protection.restored, self._newly_created()


def _first_pid_in(info: int) -> int | None:
    """Reads all that bubblewrap says, since to close the pipe early would end it with SIGPIPE."""
    text = b""
    while b"}" not in text and (more := os.read(info, 4096)):
        text += more
    found = re.search(rb'"child-pid": *(\d+)', text)
    return int(found[1]) if found else None
