"""Runs the user's own PreToolUse hooks at the levels at which Claude Code's hooks are off.

The CLI cannot turn a repository's hooks off and leave the user's on. So all are off, and each of
the user's is sent to the CLI as a `bash_command` line. That runs on the CLI's machine, in its
environment, and the model sees nothing of it. Only a denial counts: no hook can allow a call here.
"""

import html
import math
import re
import shlex
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from agentnave.adapters.providers.channels.stream_json.calls import ToolUse
from agentnave.adapters.providers.claude.settings import ToolSettings
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    amount_at,
    json_text,
    list_at,
    parse_object,
    text_at,
)

_DEFAULT_SECONDS = 600
_LONGEST_COMMAND_BYTES = 128_000  # Linux takes 128 KiB in one argument
_STARTED = "started\n"
_OUTPUT = re.compile(
    r"<bash-stdout>([^<]*)</bash-stdout><bash-stderr>([^<]*)</bash-stderr>"
    r"<bash-exit-code>(\d+)</bash-exit-code>"
)
_BLOCKING_EXIT_CODE = "2"


@dataclass(frozen=True, slots=True)
class Objection:
    text: str
    is_a_denial: bool = True
    """False if a hook could not be asked. The call is stopped, but `full` might let it run."""


@dataclass(slots=True)
class _Check:
    request_id: str
    call: ToolUse
    context: JsonObject
    done: Callable[[Objection | None], None]
    hooks: list[JsonObject] | None = None
    """The hooks that have yet to run. None until the settings are known."""
    blocks_on_failure: bool = False
    """Of the hook that runs now."""


class UserHooks:
    """Hooks run one at a time, because the output of a `bash_command` has no id."""

    def __init__(self, send: Callable[[JsonObject], None], cwd: str) -> None:
        self._send, self._cwd = send, cwd
        self._checks: deque[_Check] = deque()
        self._running: _Check | None = None
        self.settings: ToolSettings | None = None

    def check(
        self,
        request_id: str,
        call: ToolUse,
        context: JsonObject,
        done: Callable[[Objection | None], None],
    ) -> None:
        """`done` is called once, unless the request is withdrawn. A hook gets `context` too."""
        self._checks.append(_Check(request_id, call, context, done))
        self._advance()

    def use(self, settings: ToolSettings) -> None:
        self.settings = settings
        self._advance()

    def on_output(self, text: str) -> None:
        """Takes a line that the CLI writes for a `bash_command`. The first one is its echo."""
        if self._running is None or not text.startswith(("<bash-stdout>", "<bash-stderr>")):
            return
        check, self._running = self._running, None
        objection = _objection_in(text, check.blocks_on_failure)
        if objection and self._checks and self._checks[0] is check:
            self._checks.popleft().done(objection)
        self._advance()

    def withdraw(self, request_id: str) -> None:
        self._checks = deque(each for each in self._checks if each.request_id != request_id)

    def give_up(self, objection: Objection) -> None:
        checks, self._checks = self._checks, deque()
        for check in checks:
            check.done(objection)

    def _advance(self) -> None:
        while self._checks and self.settings and self._running is not self._checks[0]:
            check = self._checks[0]
            if check.hooks is None:
                check.hooks = self.settings.hooks_for(check.call)
            if not check.hooks:
                self._checks.popleft().done(None)
            elif self._running:
                return
            elif isinstance(command := self._command(check.hooks[0], check), Objection):
                self._checks.popleft().done(command)
            else:
                check.blocks_on_failure = check.hooks.pop(0).get("onFailure") == "block"
                self._running = check
                self._send({"type": "bash_command", "command": command})

    def _command(self, hook: JsonObject, check: _Check) -> str | Objection:
        if hook.get("type") != "command" or hook.get("shell") not in (None, "bash"):
            return _not_asked('it is no shell command, and runs only at access "full" or "inherit"')
        question = {
            **check.context,
            "cwd": self._cwd,
            "hook_event_name": "PreToolUse",
            "tool_name": check.call.tool,
            "tool_input": check.call.input,
            "tool_use_id": check.call.id,
        }
        program = ["/bin/sh", "-c", text_at(hook, "command")]
        if "args" in hook:
            words = (text_at(hook, "command"), *map(str, list_at(hook, "args")))
            program = [word.replace("${CLAUDE_PROJECT_DIR}", self._cwd) for word in words]
        seconds = math.ceil(amount_at(hook, "timeout") or _DEFAULT_SECONDS)
        # The model wrote the input, so it must reach the hook quoted, and only on stdin.
        command = (
            f"echo {_STARTED}export CLAUDE_PROJECT_DIR={shlex.quote(self._cwd)}\n"
            f"command -v timeout >/dev/null && set -- timeout {seconds}\n"
            f"printf '%s\\n' {shlex.quote(json_text(question))} | \"$@\" {shlex.join(program)}"
        )
        if len(command.encode()) > _LONGEST_COMMAND_BYTES:
            return _not_asked("the call is too large; make it in smaller parts")
        return command


def _not_asked(why: str) -> Objection:
    return Objection(f"A PreToolUse hook of the user's could not check a call: {why}.", False)


def _objection_in(output: str, blocks_on_failure: bool) -> Objection | None:
    """As in the CLI, a hook that fails with another code than 2 does not deny, by default."""
    found = _OUTPUT.match(output)
    if not found or not f"{found[1]}\n".startswith(_STARTED):
        return _not_asked("it did not start")
    stdout = html.unescape(found[1]).removeprefix(_STARTED).strip()
    reply = (stdout.startswith("{") and parse_object(stdout)) or {}
    is_denied = (
        found[3] == _BLOCKING_EXIT_CODE
        or (blocks_on_failure and found[3] != "0")
        or text_at(reply, "hookSpecificOutput", "permissionDecision") in ("deny", "defer")
        or reply.get("decision") == "block"
        or reply.get("continue") is False
    )
    if not is_denied:
        return None
    reason = text_at(reply, "hookSpecificOutput", "permissionDecisionReason")
    reason = reason or text_at(reply, "reason") or text_at(reply, "stopReason")
    reason = reason or html.unescape(found[2])
    return Objection(f"The user's PreToolUse hook denied this. {reason}".strip())
