"""The sandbox on macOS: a Seatbelt profile, applied by `sandbox-exec`.

Seatbelt matches paths by pattern, so it needs no placeholders and no search. It has no private
loopback, so a command without the network cannot call its own port either.
"""

from __future__ import annotations

import os

from ..scratch import UNREACHABLE_NAME
from . import Unavailable, environment
from .process import ConfinedProcess
from .rules import has_something_to_hide, is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from contextlib import ExitStack

    from .rules import Rules

PROGRAM = "/usr/bin/sandbox-exec"

# Of two rules that match, the later one counts.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork file-read* sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper"))"""
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-inbound network-bind (local ip))
(allow system-socket)
(allow mach-lookup
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""


class Seatbelt:
    name = "seatbelt"

    def __init__(self, rules: Rules) -> None:
        if not os.path.exists(PROGRAM):
            raise Unavailable(f"{PROGRAM} is missing")
        self._profile = profile(rules)
        self._variables = environment.variables_for(rules, ())

    def start(
        self, argv: Sequence[str], cwd: str, path: str, after_reply: ExitStack
    ) -> ConfinedProcess:
        enter = ("/bin/sh", "-c", 'cd "$0" && exec "$@"', cwd)
        return _SeatbeltProcess(
            [PROGRAM, "-p", self._profile, "--", *enter, *argv], {**self._variables, "PATH": path}
        )

    def expect_another(self) -> None:
        """`sandbox-exec` takes its command as arguments, so it cannot be started ahead."""

    def close(self) -> None:
        """It holds nothing between commands."""


class _SeatbeltProcess(ConfinedProcess):
    def finish(self) -> tuple[list[str], list[str]]:
        self.kill()  # Background processes end with their command, as they do on Linux.
        return super().finish()


def profile(rules: Rules) -> str:
    return "\n".join(_clauses(rules))


def _clauses(rules: Rules) -> Iterator[str]:
    yield _BASE
    if rules.has_network:
        yield _NETWORK
    names = "|".join(map(_in_any_case, rules.protected_names))
    first_names = {name.partition("/")[0] for name in rules.protected_names if "/" in name}
    for root in sorted(rules.writable, key=len):
        below = f"^{_escaped(root.rstrip('/'))}/(.*/)?"
        yield f"(allow file-write* (subpath {_quoted(root)}))"
        yield f"(deny file-write* (regex {_quoted(f'{below}({names})(/|$)')}))"
        # Renaming a folder to or from `.github` would get round the rule on `.github/hooks`.
        folders = "|".join(map(_in_any_case, sorted(first_names)))
        pattern = _quoted(f"{below}({folders})$")
        yield f"(deny file-write-create file-write-unlink (regex {pattern}))"
    for path in (*rules.protected, *rules.hidden):
        yield f"(deny file-write* (subpath {_quoted(path)}))"
    for folder in sorted({*_folders_above(rules)}):
        yield f"(deny file-write-unlink (literal {_quoted(folder)}))"
    for path in filter(has_something_to_hide, rules.hidden):
        yield f"(deny file-read* (subpath {_quoted(path)}))"
    # The private files of runs and of terminal windows, in case TMPDIR is in a writable folder.
    yield '(deny file-write* (regex "/agentnave-([0-9a-f]+/|tmux-[0-9]+(/|$))"))'
    # Such a folder may hold a copy of a CLI's credentials.
    yield f'(deny file-read* file-write* (regex "/{UNREACHABLE_NAME}(/|$)"))'
    yield f"(allow file-read* file-write* (subpath {_quoted(rules.temp)}))"


def _folders_above(rules: Rules) -> Iterator[str]:
    """Renaming one of these would move a hidden or protected path out of its rule."""
    for path in (*rules.protected, *rules.hidden):
        while (path := os.path.dirname(path)) != "/":
            if any(is_within(path, root) for root in rules.writable):
                yield path


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _escaped(text: str) -> str:
    return "".join(f"\\{char}" if char in "\\.^$*+?()[]{}|" else char for char in text)


def _in_any_case(name: str) -> str:
    return "".join(f"[{char}{char.upper()}]" if char.isalpha() else _escaped(char) for char in name)
