"""Tells from a command's output what the sandbox stopped.

The kernel reports a refusal only to the program, so this depends on the program printing the usual
error. A command that hides its errors is still stopped, but nobody is told.
"""

from __future__ import annotations

import contextlib
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

WRITE, PROTECTED, HIDDEN, NETWORK, SOCKET = "write", "protected", "hidden", "network", "socket"

_QUOTED_CHARS = 200
_LONGEST_LINE = 4096
_AS_AN_ERROR = r"(?:: |\] |\()(?:{})(?:[:,)]| \(os error|\s*$)"
_READ_ONLY = re.compile(_AS_AN_ERROR.format("read-only file system"), re.I)
_NOT_PERMITTED = re.compile(_AS_AN_ERROR.format("operation not permitted"), re.I)
_COVERED = re.compile(
    _AS_AN_ERROR.format(
        "permission denied|is a directory|illegal operation on a directory|file exists"
        "|(?:device or )?resource busy(?: or locked)?|invalid cross-device link"
    ),
    re.I,
)
_NO_SOCKET = re.compile(r"address family not supported|EAFNOSUPPORT", re.I)
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|could not resolve (?:host|proxy)|EAI_AGAIN|ENOTFOUND"
    r"|failure in name resolution|name or service not known|nodename nor servname|dns error"
    r"|connection refused|ECONNREFUSED|(?:couldn't|could not|failed to) connect to",
    re.I,
)
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{0,3}(?:port\W)?(\d{2,5})\b")
# Each error above holds one of these. Most output has none, and looking is far quicker.
_MARKS = re.compile(
    rb"read-only f|not permitted|permission denied|a directory|file exists|resource busy|cross-dev"
    rb"|family not|eafnos|unreach|resol|eai_again|enotfound|not known|servname|dns error|refused"
    rb"|connect to"
)


class StopWatcher:
    """Takes one command's output, and keeps the first line of each kind.

    `is_local` says that the command ran on this machine, whose open ports can then be looked up.
    """

    def __init__(
        self,
        protected_names: Iterable[str],
        hidden_paths: Iterable[str],
        has_network: bool,
        is_local: bool = True,
    ) -> None:
        self._protected = _any_as_a_path(protected_names)
        self._hidden = _any_as_a_path(hidden_paths)
        self._has_network = has_network
        self._is_local = is_local
        self._open_line = b""
        self._certain: dict[str, str] = {}
        self._suspected: dict[str, str] = {}
        """These errors have other causes too, so they count only if the command fails."""

    def feed(self, chunk: bytes) -> None:
        text, _, rest = (self._open_line + chunk).rpartition(b"\n")
        self._open_line = rest[-_LONGEST_LINE:]
        if _MARKS.search(text.lower()):
            for line in text.decode(errors="replace").splitlines():
                self._read(line[-_LONGEST_LINE:])

    def stops(self, has_failed: bool) -> dict[str, str]:
        """The line that shows each kind of stop."""
        self.feed(b"\n")
        return {**(self._suspected if has_failed else {}), **self._certain}

    def _read(self, line: str) -> None:
        quoted = " ".join(line.split())[-_QUOTED_CHARS:]
        is_read_only, is_refused = _READ_ONLY.search(line), _NOT_PERMITTED.search(line)
        is_about_a_path = is_read_only or is_refused or _COVERED.search(line)
        if is_about_a_path and re.search(self._hidden, line):
            self._certain.setdefault(HIDDEN, quoted)
        elif is_about_a_path and re.search(self._protected, line):
            # `grep x .git` also says "Is a directory", and `mkdir .github` "File exists".
            is_certain = is_read_only or "ermission denied" in line
            (self._certain if is_certain else self._suspected).setdefault(PROTECTED, quoted)
        elif is_read_only:
            self._certain.setdefault(WRITE, quoted)
        elif _NO_SOCKET.search(line):
            self._suspected.setdefault(SOCKET, quoted)
        elif _NO_NETWORK.search(line) and not self._has_network:
            if NETWORK not in self._suspected and not (
                self._is_local and _names_a_port_that_is_closed_outside_too(line)
            ):
                self._suspected[NETWORK] = quoted
        elif is_refused and "/" in line:
            self._suspected.setdefault(WRITE, quoted)


def _any_as_a_path(paths: Iterable[str]) -> str:
    """A pattern, left to be compiled on first use, since most commands never need it."""
    choices = "|".join(map(re.escape, paths)) or "(?!)"
    return rf"(?<![\w.-])(?:{choices})(?![\w.-])"


def _names_a_port_that_is_closed_outside_too(line: str) -> bool:
    """Then the connection would have failed with no sandbox as well."""
    if not (named := _LOCAL_PORT.search(line)):
        return False
    listening = f":{int(named[1]):04X} 0+:0000 0A "
    try:
        with open("/proc/net/tcp") as file:
            table = file.read()
    except OSError:
        return False
    with contextlib.suppress(OSError), open("/proc/net/tcp6") as file:
        table += file.read()
    return not re.search(listening, table)


def advice_for_agent(kind: str, can_write: bool, can_ask: bool) -> str:
    """What was stopped, what a command can do instead, and what would allow it."""
    temp = "Temporary files go in $TMPDIR"
    loopback = "Each command has its own loopback, so start a server and call it in one command"
    what, needed = {
        WRITE: (f"a write outside the working directory. {temp}", "that folder in extra_dirs")
        if can_write
        else (f"a write. {temp}", 'access "edit"'),
        PROTECTED: ("a change to Git's or a coding CLI's own files", 'access "ask"'),
        HIDDEN: ("the use of credentials or other private files", 'access "ask"'),
        NETWORK: (f"a connection. {loopback}", "network true"),
        SOCKET: ("a Unix socket", 'access "ask"'),
    }[kind]
    if can_ask:
        return f"{what}. To ask for approval to run it outside, repeat it with `ASK=1 ` in front"
    return f"{what}. If you cannot do without, say in your answer that you need {needed}"
