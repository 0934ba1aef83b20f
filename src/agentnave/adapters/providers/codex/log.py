"""Reads Codex's log on stderr, for what its channel does not tell.

A command that the sandbox stops at once, or a call that a rule refuses, gives no item at all. And
the notice of a retry does not say how long Codex will wait.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agentnave.adapters.providers.codex.calls import PATCH, denial_by_rule
from agentnave.adapters.providers.common.error_text import LONG_WAIT_SECONDS, failure_from
from agentnave.domain.events import CommandStopped, ToolDenied
from agentnave.domain.failure import Failure
from agentnave.domain.text import without_colours

LOG_FILTER = "error,codex_sandboxing::violation=warn,codex_core::responses_retry=warn"

_LINE_BYTES = 4096
_VIOLATION = re.compile(
    r"sandbox violation: resource="
    r"(?P<certain>network|.{0,60}=(?:read_only_file|operation_not_permitted))?"
)
_REFUSED_PATH = re.compile(r"reason=(?P<reason>\w+) path=(?P<path>/.*)")
_REFUSAL = re.compile(
    r"approval policy is \w+; reject command"
    r'|CreateProcess \{ message: "Rejected\('
    r"|(?P<patch>patch rejected)"
)
_RETRY = re.compile(r"responses_retry.{0,200}?(?:delay=|\d/\d+ in )(\d{1,12})(?:\.\d+)?s\b")
_STATUS = re.compile(r"http_status_code\W{0,12}(\d{3})\b")


@dataclass(frozen=True, slots=True)
class SandboxViolation:
    """A sandboxed call failed with words that Codex takes for its sandbox's."""

    is_certain: bool
    """False for words such as "permission denied", which have many other causes."""
    error: str = ""
    """The command's error, rebuilt, if the log names the path."""


@dataclass(frozen=True, slots=True)
class LongWait:
    """Codex will repeat a request only after so long that the run must not wait for it."""

    failure: Failure


LogEntry = ToolDenied | CommandStopped | SandboxViolation | LongWait


class LogReader:
    def __init__(self) -> None:
        self._open_line = b""

    def feed(self, chunk: bytes) -> Iterator[LogEntry]:
        *lines, rest = (self._open_line + chunk).split(b"\n")
        self._open_line = rest[:_LINE_BYTES]
        texts = (without_colours(line[:_LINE_BYTES].decode(errors="replace")) for line in lines)
        return filter(None, map(_entry_in, texts))


def _entry_in(line: str) -> LogEntry | None:
    if violation := _VIOLATION.search(line):
        named = _REFUSED_PATH.search(line)
        error = f"{named['path']}: {named['reason'].replace('_', ' ')}" if named else ""
        return SandboxViolation(bool(violation["certain"]), error.replace("read only", "read-only"))
    if refusal := _REFUSAL.search(line):
        return denial_by_rule(line) or CommandStopped(None, tool=PATCH if refusal["patch"] else "")
    if (retry := _RETRY.search(line)) and (seconds := int(retry[1])) > LONG_WAIT_SECONDS:
        status = int(found[1]) if (found := _STATUS.search(line)) else None
        cause = f"The model's API answered HTTP {status}" if status else "A model request failed"
        message = f"{cause}, and Codex was told to wait {seconds} s."
        return LongWait(failure_from(message, status=status or 429, retry_after=seconds))
    return None
