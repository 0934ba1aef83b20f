"""Finds out whether Codex's sandbox can start on this machine.

If it cannot, every command fails and the turn still completes. Codex's signs of that are not
certain, so the first such sign has it run `true` in the sandbox.
"""

import re
from collections.abc import Callable

from agentnave.adapters.providers.channels.json_rpc import JsonRpcConversation
from agentnave.adapters.providers.common.wire import JsonObject, text_at
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.text import one_line

TRIAL: JsonObject = {"command": ["/bin/sh", "-c", "true"], "sandboxPolicy": {"type": "readOnly"}}
_HELPER_FAILED = re.compile(r"sandbox helper failed.{0,80}?(bwrap: .*?)(?: \(code -|$)")


def broken_sandbox(cause: str) -> Failure:
    return Failure(
        Reason.PERMISSION_DENIED,
        f"Codex's sandbox cannot start on this machine: {one_line(cause, 200)}",
        hint="Ask the user to repair it; on Linux, bwrap must be allowed to create user "
        "namespaces. Until then, use another provider.",
    )


def sandbox_failure_in(error: str) -> Failure | None:
    """With a permission profile, Codex needs its sandbox even to open a thread."""
    helper = _HELPER_FAILED.search(" ".join(error.split()))
    return broken_sandbox(helper[1]) if helper else None


def cause_in_result(result: JsonObject) -> str:
    """Why `TRIAL` failed. Empty if it did not."""
    has_failed = result.get("exitCode") not in (0, None)
    return (text_at(result, "stderr") or "no reason given") if has_failed else ""


def cause_in_error(error: JsonObject) -> str:
    """Any error but bwrap's says only that Codex would not make the trial."""
    message = text_at(error, "message")
    return message if "bwrap: " in message else ""


class SandboxCheck:
    def __init__(self, channel: JsonRpcConversation, on_checked: Callable[[], None]) -> None:
        self._channel = channel
        self._on_checked = on_checked
        self._has_begun = False
        self.is_pending = False
        self.failure: Failure | None = None

    def begin(self) -> None:
        """Checks once in the life of the process."""
        if not self._has_begun:
            self._has_begun = self.is_pending = True
            self._channel.call("command/exec", TRIAL, self._on_result, self._on_error)

    def _on_result(self, result: JsonObject) -> None:
        self._finish(cause_in_result(result))

    def _on_error(self, error: JsonObject) -> None:
        self._finish(cause_in_error(error))

    def _finish(self, cause: str) -> None:
        self.is_pending = False
        self.failure = broken_sandbox(cause) if cause else None
        self._on_checked()
