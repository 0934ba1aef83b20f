"""The sandbox on Linux: bubblewrap's namespaces and mounts, and a system-call filter."""

from __future__ import annotations

import contextlib
import os
import re
import threading

from ..signals import KILL
from . import Unavailable, environment, seccomp
from .process import ConfinedProcess
from .protection import Protection
from .rules import has_something_to_hide, is_within
from .scan import Scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    from .rules import Rules

_MOST_PROTECTED = 1000
_ISOLATION = (
    # Without the first two, root would keep the power to undo the mounts.
    *("--unshare-user", "--cap-drop", "ALL", "--unshare-pid", "--unshare-ipc", "--new-session"),
    *("--die-with-parent", "--seccomp", "3", "--info-fd", "4"),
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
        if (program := rules.find_program("bwrap")) is None:
            raise Unavailable("bwrap is not on PATH; install the package bubblewrap")
        if "/" in rules.writable or rules.is_writable("/dev/shm"):
            raise Unavailable("a sandbox cannot have / or /dev writable; choose a narrower folder")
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
            lambda: (protection.restore(), self._newly_created()),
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
        for path in (*self._at_top, *rules.protected, *rules.hidden):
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
        for cache in _outermost(self._caches.values()):
            yield from ("--overlay-src", cache, "--tmp-overlay", cache)
        # A folder with a mount on it cannot be renamed, even once that mount is covered. Left
        # uncovered, it would make a rename into the folder fail as one across devices.
        inner_roots = [root for root in rules.writable if root not in _outermost(rules.writable)]
        for folder in sorted(protection.pinned.union(*map(_with_parents, inner_roots)))[::-1]:
            if rules.is_writable(folder):
                yield from ("--tmpfs", folder)
        for root in _outermost(rules.writable):
            yield from ("--bind", root, root)
        read_only = _outermost(protection.read_only)
        for path in read_only:
            yield from ("--ro-bind", path, path)
            # A work tree such as .claude/worktrees/a may be the very folder to work in.
            if is_within(rules.cwd, path) and rules.cwd != path and rules.is_writable(rules.cwd):
                yield from ("--bind", rules.cwd, rules.cwd)
                for inner in _outermost(p for p in protection.read_only if is_within(p, rules.cwd)):
                    yield from ("--ro-bind", inner, inner)
        for path in sorted(protection.covered):
            yield from ("--perms", "0555", "--tmpfs", path)
        yield from self._hiding()
        yield from ("--bind", rules.temp, rules.temp)

    def _hiding(self) -> Iterator[str]:
        for path in _outermost(filter(has_something_to_hide, self._rules.hidden)):
            if os.path.isdir(path):
                yield from ("--perms", "0111", "--tmpfs", path)
            elif os.path.isfile(path):
                yield from ("--ro-bind", self._empty_file, path)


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
        finish: Callable[[], tuple[list[str], list[str]]],
    ) -> None:
        self._finish = finish
        filter_reader, filter_writer = os.pipe()
        os.write(filter_writer, seccomp_filter)
        os.close(filter_writer)
        self._info, info_writer = os.pipe()
        try:
            super().__init__(argv, variables, (filter_reader, info_writer))
        except BaseException:
            os.close(self._info)
            raise
        finally:
            os.close(filter_reader)
            os.close(info_writer)

    def kill(self) -> None:
        """Ends process 1 inside, so that bubblewrap's exit still means that all are gone."""
        if found := re.search(rb'"child-pid": *(\d+)', os.read(self._info, 4096)):
            with contextlib.suppress(ProcessLookupError):
                if not self.has_ended():
                    os.kill(int(found[1]), KILL)
        else:
            super().kill()

    def finish(self) -> tuple[list[str], list[str]]:
        super().finish()
        os.close(self._info)
        return self._finish()
