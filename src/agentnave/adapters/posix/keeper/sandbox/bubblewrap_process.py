"""One bubblewrap process, which is told its mounts and its command once it has started."""

from __future__ import annotations

import contextlib
import os
import re

from ..signals import KILL
from .connections import ConnectionCounters
from .process import ConfinedProcess

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence

    from .protection import Protection

# With `--as-pid-1`, bubblewrap exits only once every process inside is gone.
_OPTIONS = ("--seccomp", "3", "--info-fd", "4", "--args", "6", "--as-pid-1")
# Process 1 ignores most signals, so the command must not be process 1 itself. It waits for a line:
# `--block-fd` would also go on if the service died, perhaps with only some of the mounts sent.
# It closes 4, or the service and a `bwrap` that says nothing there would wait for each other.
# bubblewrap takes only options through `--args`, so the command's words come as variables, which
# the line names. The shell expands them, but never reads their text as code.
_FIRST_SCRIPT = (
    "exec 4>&-; read -r __names <&5 || exit; exec 5<&-; "
    r"""for __name in $__names; do eval "set -- \"\$@\" \"\$$__name\""; done; """
    'unset $__names; "$@"; exit $?'
)


class BubblewrapProcess(ConfinedProcess):
    """Nothing runs until `begin`. It must be closed, whether or not it has begun."""

    def __init__(
        self, program: str, isolation: Sequence[str], variables: Mapping[str, str], calls: bytes
    ) -> None:
        """`calls` is the system-call filter."""
        self._first_pid: int | None = None
        self._has_begun = False
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as its_ends:
            self._options_pipe = ours.enter_context(contextlib.ExitStack())
            rules, give_rules = os.pipe()
            its_ends.callback(os.close, rules)
            os.write(give_rules, calls)
            os.close(give_rules)
            self._info, give_info = _pipe(ours, its_ends)
            go, self._give_go = _pipe(its_ends, ours)
            options, self._give_options = _pipe(its_ends, self._options_pipe)
            argv = [program, *_OPTIONS, *isolation, "--", "/bin/sh", "-c", _FIRST_SCRIPT, "sh"]
            super().__init__(argv, variables, (rules, give_info, go, options))
            self._held = ours.pop_all()

    def begin(
        self,
        argv: Sequence[str],
        options: Iterable[str],
        protection: Protection,
        newly_created: Callable[[], list[str]],
    ) -> None:
        self._protection, self._newly_created = protection, newly_created
        words = {f"__word{number}": word for number, word in enumerate(argv)}
        options = (*options, *(part for pair in words.items() for part in ("--setenv", *pair)))
        if any("\0" in option for option in options):  # It would begin another option.
            raise ValueError("a command cannot hold a NUL character")
        _send(self._give_options, os.fsencode("\0".join(options) + "\0"))
        self._options_pipe.close()
        self.placeholders = {os.path.basename(path) for path in protection.covered}
        self._first_pid = _first_pid_in(self._info)
        self._counters = ConnectionCounters(self._first_pid or 0)
        self._held.callback(self._counters.close)
        # While this is open the mounts stay, so the reply need not wait for their removal.
        with contextlib.suppress(OSError):
            namespace = os.open(f"/proc/{self._first_pid or 0}/ns/mnt", os.O_RDONLY)
            self._held.callback(os.close, namespace)
        _send(self._give_go, f"{' '.join(words)}\n".encode())
        self._has_begun = True

    def close(self) -> None:
        with self._held:
            if not self._has_begun:
                if not self.has_ended():
                    self.kill()
                self.wait()
                super().finish()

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


def _pipe(reader: contextlib.ExitStack, writer: contextlib.ExitStack) -> tuple[int, int]:
    """Each end is closed with its stack."""
    ends = os.pipe()
    reader.callback(os.close, ends[0])
    writer.callback(os.close, ends[1])
    return ends


def _send(pipe: int, data: bytes) -> None:
    with contextlib.suppress(BrokenPipeError):  # bubblewrap has failed, and its output says why.
        while data:
            data = data[os.write(pipe, data) :]


def _first_pid_in(info: int) -> int | None:
    text = b""
    while b"}" not in text and (more := os.read(info, 4096)):
        text += more
    found = re.search(rb'"child-pid": *(\d+)', text)
    return int(found[1]) if found else None
