"""CodeBuddy's turns, and the hooks that hold an access level and keep its lines in order.

Its `result` is not to be trusted: the text may be an earlier turn's, the error one that the model
recovered from, and the usage and denials are the whole session's. So the messages decide.
"""

import re
from dataclasses import replace
from functools import partial

from agentnave.adapters.providers.channels.json_lines import with_schema_instruction
from agentnave.adapters.providers.channels.stream_json.calls import (
    EDIT_TOOLS,
    READ_TOOLS,
    ToolUse,
)
from agentnave.adapters.providers.channels.stream_json.conversation import StreamJsonConversation
from agentnave.adapters.providers.channels.stream_json.lines import content_text, result_error
from agentnave.adapters.providers.common.arguments import as_plain_text
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import JsonObject, count_at, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Grant
from agentnave.domain.request import Request
from agentnave.domain.usage import TOKEN_FIGURES, Usage

_MISSING_TOOL = re.compile(r"Tool (\S+) not found in agent \S+")
_DENIAL = re.compile(r"Error: Permission (to use \S+|for this action) (has been|was) denied")
# Other tools are "not found" when the model merely skipped loading them.
_ALWAYS_LOADED = {*READ_TOOLS, *EDIT_TOOLS, "Bash", "Agent", "WebFetch", "WebSearch"}
_MISSES_BEFORE_IT_HANGS = 3
_ASK_AGAIN = "The model went on, but the CLI lost its answer. Ask for it again with send_agent."
_UNREPORTED = ev.Spent(Usage(), TOKEN_FIGURES | {"num_turns"})

# An allow rule outranks an ask rule, and acceptEdits writes anywhere; only a hook beats both.
# One that timed out would let the call through, so it outlasts the longest run.
_ACCESS_HOOK = {"hookCallbackIds": ["access"], "timeout": 2 * limits.TIMEOUT_SECONDS}
# On a busy machine the lines fall behind and the result overtakes them, which loses the answer and
# the next prompt. This hook is held until every call's outcome is out.
_STOP_HOOK = {"hookCallbackIds": ["stop"], "timeout": 5}
_HOOKS = {"PreToolUse": [_ACCESS_HOOK], "Stop": [_STOP_HOOK]}


class CodeBuddyConversation(StreamJsonConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._cleared: dict[str, ToolUse] = {}
        """The calls that passed the hook and have no outcome yet, by id."""
        self._unfinished: set[str] = set()
        self._held_stop: str | None = None
        self._has_stopped = False
        self._unproven: JsonObject | None = None
        self._metered_message: str | None = None
        self._unmetered_messages: set[str] = set()
        self._misses = 0
        self._has_answered = False
        self.require(Reason.CLI_MISMATCH, "initialize", hooks=_HOOKS)

    def send_prompt(self, text: str) -> None:
        # Its --json-schema usually keeps the schema from the model.
        self.send_text(
            with_schema_instruction(as_plain_text(text), self.request.options.output_schema)
        )

    def interrupt(self) -> None:
        if self.working and not self.open_calls:
            self.emit(_UNREPORTED)
        super().interrupt()
        self._release_stop()

    def handle(self, message: JsonObject) -> None:
        # Before it answers `initialize`, a resumed CLI prints the whole session again.
        if not self.is_preparing or message.get("type") in ("control_response", "error"):
            super().handle(message)

    def on_request(self, request_id: str, asked: JsonObject) -> None:
        call_id = text_at(asked, "tool_use_id")
        if asked.get("callback_id") == "stop":
            self._held_stop, self._has_stopped = request_id, True
            if self._has_answered or not self._unfinished:
                self._release_stop()
        elif asked.get("callback_id") == "access":
            tool = text_at(asked, "input", "tool_name")
            call = ToolUse(call_id, tool, object_at(asked, "input", "tool_input"))
            self._unfinished.add(call_id)
            reply = partial(self._hook_reply, call)
            grant = self._grant_for_hook(call)
            if grant is None or self._cleared.get(call_id) == call:
                self.settle(request_id, call, reply, None)
            else:
                self.submit(request_id, call, reply, grant)
        elif asked.get("subtype") == "can_use_tool":
            call = ToolUse(call_id, text_at(asked, "tool_name"), object_at(asked, "input"))
            if self.request.access in CONFINED and self._cleared.get(call_id) == call:
                self.settle(request_id, call, _permission, None)  # it was decided at the hook
            else:
                self.submit(request_id, call, _permission, Grant.of(self.request), cli_objects=True)
        else:
            self.reject(request_id)

    def on_assistant(self, message: JsonObject) -> None:
        body = object_at(message, "message")
        is_own = not message.get("parent_tool_use_id")
        is_metered = self._meter(body, is_own=is_own)
        text = content_text(body)
        if not is_metered and (missing := _MISSING_TOOL.fullmatch(text)):
            self._on_missing_tool(missing[1], is_own=is_own)
            return
        self._release_unproven()
        if is_own:
            self._misses, self._has_answered = 0, bool(text)
        if is_own and text and not is_metered:
            # Narration, or the CLI's own error in the model's name: the next line tells which.
            self._unproven = message
            return
        super().on_assistant(message)
        if self._has_answered:
            self._release_stop()

    def on_call(self, call: ToolUse) -> None:
        super().on_call(call)
        if call.tool == "Agent" and call.input.get("run_in_background"):
            self.emit(_UNREPORTED)
            self.emit(ev.Warned("CodeBuddy does not wait for an agent in the background."))

    def close_call(self, call_id: str) -> str:
        self._cleared.pop(call_id, None)
        self._unfinished.discard(call_id)
        if not self._unfinished:
            self._release_stop()
        return super().close_call(call_id)

    def is_denial(self, outcome: JsonObject, message: JsonObject) -> bool:
        return _DENIAL.match(content_text(outcome)) is not None

    def exit_code_in(self, outcome: JsonObject, output: str) -> int | None:
        return count_at(outcome, "_meta", "rawResponse", "exitCode")

    def is_failure(self, outcome: JsonObject, output: str) -> bool:
        """Most errors come with `is_error` false, and only their text tells."""
        return super().is_failure(outcome, output) or output.startswith("Error: ")

    def on_other(self, kind: object, message: JsonObject) -> None:
        if kind == "error":
            self.fail(failure_from(text_at(message, "error") or "The CLI reported an error."))
        elif kind == "system" and message.get("status") == "compacting":
            self.emit(_UNREPORTED)

    def on_result(self, result: JsonObject) -> None:
        error = result_error(result)
        missed_a_tool = _MISSING_TOOL.fullmatch(error)
        if self.interrupting:
            self.end_turn(ev.TurnEnded(interrupted=True))
        elif missed_a_tool and self._has_stopped and not self._has_answered:
            self.fail(Failure(Reason.UNKNOWN, error, hint=_ASK_AGAIN))
        elif result.get("is_error") and not (missed_a_tool and self._has_answered):
            self.fail(failure_from(error))
        else:
            if self._unmetered_messages or not self._has_answered:
                self.emit(_UNREPORTED)
            self._release_unproven()
            # The stop hook fires only after an answer, so then the result's text is not stale.
            was_overtaken = self._has_stopped and not self._has_answered
            self.end_turn(ev.TurnEnded(text_at(result, "result") if was_overtaken else None))

    def end_turn(self, end: ev.TurnEnded) -> None:
        self._release_stop()
        self._unproven = self._metered_message = None
        self._misses, self._has_answered, self._has_stopped = 0, False, False
        self._unfinished.clear()
        self._cleared.clear()
        self._unmetered_messages.clear()
        super().end_turn(end)

    def _grant_for_hook(self, call: ToolUse) -> Grant | None:
        """What to decide a call by. None leaves it to the user's own configuration."""
        if self.request.access is not Access.INHERIT:
            return Grant.of(self.request)
        # The operator's ceiling counts this option as `edit`, so it must not write elsewhere.
        if self.request.option("permission_mode") == "acceptEdits" and call.tool in EDIT_TOOLS:
            return replace(Grant.of(self.request), access=Access.EDIT)
        return None

    def _hook_reply(self, call: ToolUse, denial: str | None) -> JsonObject:
        if denial is None:
            # Any decision here would skip the user's deny rules. The CLI may thus ask again.
            self._cleared[call.id] = call
            return {}
        decision = {"permissionDecision": "deny", "permissionDecisionReason": denial}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}

    def _release_stop(self) -> None:
        if self._held_stop is not None:
            self.respond(self._held_stop, {})
            self._held_stop = None

    def _release_unproven(self) -> None:
        if (message := self._unproven) is not None:
            self._unproven = None
            super().on_assistant(message)

    def _on_missing_tool(self, tool: str, *, is_own: bool) -> None:
        self.emit(_UNREPORTED)
        self.emit(ev.ToolStarted(tool))
        if tool in _ALWAYS_LOADED:
            self.deny("", tool)
        self._misses += is_own
        self._has_answered = False
        if self._misses == _MISSES_BEFORE_IT_HANGS:
            self.working = False
            reason = Reason.PERMISSION_DENIED if tool in _ALWAYS_LOADED else Reason.UNKNOWN
            self.fail(Failure(reason, f"The model kept calling {tool}, which it was not offered."))

    def _meter(self, body: JsonObject, *, is_own: bool) -> bool:
        """Whether this line has usage. A request is several lines, and counts once."""
        message_id, whole_input = text_at(body, "id"), count_at(body, "usage", "input_tokens")
        if message_id == self._metered_message:
            return bool(whole_input)
        if not whole_input:
            self._unmetered_messages.add(message_id)
            return False
        self._unmetered_messages.discard(message_id)
        self._metered_message = message_id or None
        cached = count_at(body, "usage", "cache_read_input_tokens")
        output = count_at(body, "usage", "output_tokens")
        fresh = max(0, whole_input - (cached or 0))
        self.emit(ev.Spent(Usage(int(is_own), None, fresh, cached, output)))
        return True


def _permission(denial: str | None) -> JsonObject:
    return {"allowed": True} if denial is None else {"allowed": False, "reason": denial}
