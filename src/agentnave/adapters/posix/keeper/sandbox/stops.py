"""Tells from a command's output what the sandbox stopped.

The kernel reports a refusal only to the program, so this depends on the program printing the usual
error. A command that hides its errors is still stopped, but nobody is told.
"""

from __future__ import annotations

import re

from . import connections

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable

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
_READER = r"(?:cat|[ef]?grep|rg|head|tail|wc|less|awk|source|ls|diff): "
_ONLY_READS = re.compile(_READER)
_ONLY_IN_THE_WAY = re.compile(rf"^{_READER}|resource busy", re.I)
_NAMES_A_FILE = re.compile(r"[/'\"`\u2018]|: .*: ")
_STASHES = re.compile(r"(?:^|[;&|(\n]) *git +stash\b(?! +(?:list|show|-h|--help))")
_REFUSED = re.compile(r"refused|connect to", re.I)
_NO_SOCKET = re.compile(r"address family not supported|EAFNOSUPPORT", re.I)
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|could not resolve (?:host|proxy)|EAI_AGAIN|ENOTFOUND"
    r"|failure in name resolution|name or service not known|nodename nor servname|dns error"
    r"|connection refused|ECONNREFUSED|(?:couldn't|could not|failed to) connect to",
    re.I,
)
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{0,4}(?:port\W)?(\d{2,5})\b")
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
        command: str = "",
    ) -> None:
        self._protected_names = tuple(protected_names)
        self._hidden_paths = hidden_paths
        self._has_network = has_network
        self._is_local = is_local
        self._command = command
        self._open_line = b""
        self._certain: dict[str, str] = {}
        self._suspected: dict[str, str] = {}
        """These errors have other causes too, so they count only if the command fails."""
        self._refusal: str | None = None
        """A line on a loopback port that is open, or may be, outside the sandbox."""
        self.placeholders: Collection[str] = ()
        self.has_met_placeholder = False
        if _STASHES.search(command):
            self._certain[PROTECTED] = "git stash cannot write in .git, and so has no effect"

    def feed(self, chunk: bytes) -> None:
        text, _, rest = (self._open_line + chunk).rpartition(b"\n")
        self._open_line = rest[-_LONGEST_LINE:]
        if _MARKS.search(text.lower()):
            for line in text.decode(errors="replace").splitlines():
                if _MARKS.search(line[-_LONGEST_LINE:].lower().encode(errors="replace")):
                    self._read(line[-_LONGEST_LINE:])

    def stops(
        self, has_failed: bool, failed_connections: Callable[[], set[str] | None] = lambda: None
    ) -> dict[str, str]:
        """The line that shows each kind of stop."""
        self.feed(b"\n")
        certain, suspected = dict(self._certain), dict(self._suspected)
        unreachable = suspected.pop(NETWORK, None)
        if line := unreachable or self._refusal:
            failures = failed_connections()
            if failures is None:
                suspected[NETWORK] = line
            elif connections.UNREACHABLE in failures:
                certain[NETWORK] = line
            elif connections.REFUSED in failures and self._refusal:
                is_named = self._ports_in(self._refusal)
                (certain if is_named else suspected)[NETWORK] = self._refusal
        return {**(suspected if has_failed else {}), **certain}

    def _read(self, line: str) -> None:
        quoted = " ".join(line.split())[-_QUOTED_CHARS:]
        is_read_only, is_refused = _READ_ONLY.search(line), _NOT_PERMITTED.search(line)
        is_about_a_path = is_read_only or is_refused or _COVERED.search(line)
        if is_about_a_path and _names_any(self._hidden_paths, line):
            self._certain.setdefault(HIDDEN, quoted)
        elif _ONLY_IN_THE_WAY.search(line) and _names_any(self.placeholders, line):
            self.has_met_placeholder = True
        elif is_about_a_path and _names_any(self._protected_names, line):
            is_certain = is_read_only or "ermission denied" in line
            if not _ONLY_READS.match(line):
                (self._certain if is_certain else self._suspected).setdefault(PROTECTED, quoted)
        elif is_read_only:
            # A real error nearly always names its file. A log or a test may print the bare words.
            (self._certain if _NAMES_A_FILE.search(line) else self._suspected).setdefault(
                WRITE, quoted
            )
        elif _NO_SOCKET.search(line):
            self._suspected.setdefault(SOCKET, quoted)
        elif _NO_NETWORK.search(line) and not self._has_network:
            self._read_network_error(quoted)
        elif is_refused and "/" in line:
            self._suspected.setdefault(WRITE, quoted)

    def _read_network_error(self, line: str) -> None:
        if not (_REFUSED.search(line) and self._is_local):
            self._suspected.setdefault(NETWORK, line)
        elif self._refusal is None:
            ports = self._ports_in(line)
            if not ports or connections.is_open_outside(ports) is not False:
                self._refusal = line

    def _ports_in(self, line: str) -> list[str]:
        return _LOCAL_PORT.findall(line) or _LOCAL_PORT.findall(self._command)


def _names_any(paths: Iterable[str], line: str) -> bool:
    choices = "|".join(map(re.escape, paths)) or "(?!)"
    return bool(re.search(rf"(?<![\w.-])(?:{choices})(?![\w.-])", line))


ABOUT_PLACEHOLDERS = (
    "Empty folders such as .claude and .envrc are placeholders, which the sandbox keeps in the "
    "working directory while a command runs. Ignore errors about them"
)


def advice_for_agent(kind: str, can_write: bool, can_ask: bool) -> str:
    """What was stopped, what a command can do instead, and what would allow it."""
    temp = "Temporary files go in $TMPDIR"
    loopback = "Each command has its own loopback, so start a server and call it in one command"
    what, needed = {
        WRITE: (f"a write outside the working directory. {temp}", "that folder in extra_dirs")
        if can_write
        else (f"a write. {temp}", 'access "edit", and extra_dirs outside cwd'),
        PROTECTED: ("a change to Git's or a coding CLI's own files", 'access "ask"'),
        HIDDEN: ("the use of credentials or other private files", 'access "ask"'),
        NETWORK: (f"a connection. {loopback}", "network true"),
        SOCKET: ("a Unix socket", 'access "ask"'),
    }[kind]
    if can_ask:
        return f"{what}. To ask for approval to run it outside, repeat it with `ASK=1 ` in front"
    return f"{what}. If you cannot do without, say in your answer that you need {needed}"
