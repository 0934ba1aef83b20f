"""CodeBuddy's turns, and the hooks that hold an access level and keep its lines in order.

Its `result` is not to be trusted: the text may be an earlier turn's, the error one that the model
recovered from, and the usage and denials are the whole session's. So the replies decide.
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
from agentnave.adapters.providers.channels.stream_json.lines import content_text
from agentnave.adapters.providers.codebuddy import endings
from agentnave.adapters.providers.codebuddy.output_limit import (
    OutputLimit,
    asks_for_the_rest,
)
from agentnave.adapters.providers.codebuddy.replies import UNREPORTED
from agentnave.adapters.providers.codebuddy.shell_report import bare_output
from agentnave.adapters.providers.codebuddy.turn import CodeBuddyTurn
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

_MISSING_TOOL = re.compile(r"Tool (\S+) not found in agent \S+")
_DENIED_CALL = r"(?s)Error: Permission to (use|read|edit) .+ has been denied"
_DENIAL = re.compile(rf"{_DENIED_CALL}|Error: Permission for this action was denied")
# Other tools are "not found" when the model merely skipped loading them.
_ALWAYS_LOADED = {*READ_TOOLS, *EDIT_TOOLS, "Bash", "Agent", "WebFetch", "WebSearch"}
_MISSES_BEFORE_IT_HANGS = 3
_NEVER_REPLAYED = ("control_request", "control_response", "error")
_SAME_ID = "A command with the same call id has not ended. Repeat this call alone."
_GOES_ON = "A Stop hook asked the model to go on after this answer. That work is not awaited."

# An allow rule outranks an ask rule, and acceptEdits writes anywhere; only a hook beats both.
# One that timed out would let the call through, so it outlasts the longest run.
_ACCESS_HOOK = {"hookCallbackIds": ["access"], "timeout": 2 * limits.TIMEOUT_SECONDS}
# On a busy machine the lines fall behind and the result overtakes them, which loses the answer and
# the next prompt. Once the model has acted, this hook is held until its last reply is out. If that
# request failed there is none, and the hook times out.
_STOP_HOOK = {"hookCallbackIds": ["stop"], "timeout": 5}
# This one fires before the result, unless a Stop hook of the user's makes the model go on.
_FINAL_HOOK = {"hookCallbackIds": ["final"], "timeout": 5}
_HOOKS = {"PreToolUse": [_ACCESS_HOOK], "Stop": [_STOP_HOOK], "FinalStop": [_FINAL_HOOK]}


class CodeBuddyConversation(StreamJsonConversation):
    # A denial by a mode goes on with "because".
    users_denial = re.compile(rf"{_DENIED_CALL}\.")

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._cleared: dict[str, tuple[JsonObject, ToolUse]] = {}
        """The calls that passed the hook and have no outcome yet, by id: the input that the model
        gave, and the call as it must run."""
        self._has_called = False
        self._held_stop: str | None = None
        self._goes_on = False
        """The stop hook has fired, and the final one has not."""
        self._is_first_turn = True
        self._output_limit = OutputLimit()
        self._turn = CodeBuddyTurn(self.emit, self._output_limit)
        self._misses = 0
        self.require(Reason.CLI_MISMATCH, "initialize", hooks=_HOOKS)

    def send_prompt(self, text: str) -> None:
        # Its --json-schema usually keeps the schema from the model.
        self.send_text(
            with_schema_instruction(as_plain_text(text), self.request.options.output_schema)
        )

    def interrupt(self) -> None:
        if self.working and not self.open_calls:
            self.emit(UNREPORTED)
        super().interrupt()
        self._release_stop()

    def handle(self, message: JsonObject) -> None:
        kind, is_own = message.get("type"), not message.get("parent_tool_use_id")
        # The outcome of the main model's own call has a parent too.
        if kind == "user" or (kind == "assistant" and is_own):
            self._output_limit.note(message)
        # Before it answers `initialize`, a resumed CLI prints the whole session again.
        if self.is_preparing and kind not in _NEVER_REPLAYED:
            return
        if is_own and asks_for_the_rest(message):
            self._turn.note_cut()
        super().handle(message)

    def on_request(self, request_id: str, asked: JsonObject) -> None:
        call_id = text_at(asked, "tool_use_id")
        if asked.get("callback_id") == "stop":
            self._held_stop, self._turn.has_stopped = request_id, self.working
            self._goes_on = True
            if self._turn.replies.final or not (self._has_called or self._turn.replies.last):
                self._release_stop()
        elif asked.get("callback_id") == "final":
            self._goes_on = False
            self.respond(request_id, {})
        elif asked.get("callback_id") == "access":
            tool = text_at(asked, "input", "tool_name")
            call = ToolUse(call_id, tool, object_at(asked, "input", "tool_input"))
            self._has_called = True
            reply = partial(self._note_and_reply, call)
            grant = self._grant_for_hook(call)
            if grant is None:
                self.settle(request_id, call, reply, None)
            elif to_run := self._as_cleared(call):
                new_input = None if to_run.input == self._cleared[call_id][0] else to_run.input
                self.settle(request_id, call, _hook_reply, None, new_input=new_input)
            elif self._awaits_rewritten(call_id):
                self.settle(request_id, call, reply, _SAME_ID)
            else:
                self.submit(request_id, call, reply, grant)
        elif asked.get("subtype") == "can_use_tool":
            call = ToolUse(call_id, text_at(asked, "tool_name"), object_at(asked, "input"))
            if self.request.access in CONFINED and self._as_cleared(call):
                self.settle(request_id, call, _permission, None)  # it was decided at the hook
            else:
                self.submit(request_id, call, _permission, Grant.of(self.request), cli_objects=True)
        else:
            self.reject(request_id)

    def on_assistant(self, message: JsonObject, body: JsonObject) -> None:
        is_own, text = not message.get("parent_tool_use_id"), content_text(body)
        if not text:
            super().on_assistant(message, body)
        elif is_own and self._turn.replies.are_source_of(text_at(body, "id"), text):
            super().on_assistant(message, {**body, "content": []})
        elif count_at(body, "usage", "input_tokens"):
            if is_own:  # a reply that was not streamed
                self.emit(UNREPORTED)
                super().on_assistant(message, body)
        elif missing := _MISSING_TOOL.fullmatch(text):
            self._on_missing_tool(missing[1], is_own=is_own)
        elif is_own:
            self._turn.note_notice(text)
            if self._turn.is_stuck:
                self._abandon(endings.failure_of_error(text))

    def on_call(self, call: ToolUse) -> None:
        super().on_call(call)
        self._misses = 0
        if call.tool == "Agent" and call.input.get("run_in_background"):
            self.emit(replace(UNREPORTED, is_open_ended=True))
            self.emit(ev.Warned("CodeBuddy does not wait for an agent in the background."))

    def close_call(self, call_id: str) -> ToolUse | None:
        self._cleared.pop(call_id, None)
        return super().close_call(call_id)

    def is_denial(self, outcome: JsonObject, message: JsonObject) -> bool:
        return _DENIAL.match(content_text(outcome)) is not None

    def read_command(self, call: ToolUse, outcome: JsonObject, text: str) -> tuple[int | None, str]:
        code = count_at(outcome, "_meta", "rawResponse", "exitCode")
        return code, bare_output(text_at(call.input, "command"), text)

    def is_failure(self, outcome: JsonObject, output: str) -> bool:
        """Most errors come with `is_error` false, and only their text tells."""
        return super().is_failure(outcome, output) or output.startswith("Error: ")

    def on_other(self, kind: object, message: JsonObject) -> None:
        if kind == "stream_event" and self.working:
            is_own = not message.get("parent_tool_use_id")
            self._turn.take(object_at(message, "event"), is_own=is_own)
            if self._turn.replies.final:
                self._release_stop()
        elif kind == "error":
            self.fail(failure_from(text_at(message, "error") or "The CLI reported an error."))
        elif kind == "system" and message.get("status") == "compacting":
            self.emit(UNREPORTED)

    def on_result(self, result: JsonObject) -> None:
        if self.interrupting:
            self.end_turn(ev.TurnEnded(interrupted=True))
            return
        if not self.in_turn:
            return
        turn = self._turn
        if not turn.replies.final:
            self.emit(UNREPORTED)
        if failure := turn.failure_in(result):
            if turn.cuts:
                self.emit(ev.Said(turn.replies.answer))
            self.fail(failure)
            return
        for doubt in turn.doubts():
            self.emit(ev.Warned(doubt))
        # In a later turn, or after a repeated request, the result may overtake the final hook.
        if self._goes_on and self._is_first_turn and not turn.has_repeated:
            self.emit(ev.Warned(_GOES_ON))
            self.emit(UNREPORTED)
        self.end_turn(ev.TurnEnded(turn.answer_in(result)))

    def begin_turn(self, text: str, model: str | None = None) -> None:
        if self._goes_on:
            self._goes_on = False
            # It works on without printing, and would never answer this prompt.
            self.require(Reason.UNKNOWN, "interrupt")
        super().begin_turn(text, model)

    def end_turn(self, end: ev.TurnEnded) -> None:
        self._release_stop()
        self._turn, self._misses = CodeBuddyTurn(self.emit, self._output_limit), 0
        self._has_called = self._is_first_turn = False
        self._cleared.clear()
        super().end_turn(end)

    def _abandon(self, failure: Failure) -> None:
        """Ends a turn for which the CLI will print no result."""
        if self.in_turn and not self.interrupting:
            self.emit(UNREPORTED)
            self.emit(ev.Failed(failure))
        self.working = False
        self.end_turn(ev.TurnEnded(interrupted=True))  # so the process is not used again

    def _grant_for_hook(self, call: ToolUse) -> Grant | None:
        """What to decide a call by. None leaves it to the user's own configuration."""
        if self.request.access is not Access.INHERIT:
            return Grant.of(self.request)
        # The operator's ceiling counts this option as `edit`, so it must not write elsewhere.
        if self.request.option("permission_mode") == "acceptEdits" and call.tool in EDIT_TOOLS:
            return replace(Grant.of(self.request), access=Access.EDIT)
        return None

    def _note_and_reply(
        self, call: ToolUse, denial: str | None, new_input: JsonObject | None
    ) -> JsonObject:
        if denial is None:
            self._cleared[call.id] = call.input, replace(call, input=new_input or call.input)
        return _hook_reply(denial, new_input)

    def _as_cleared(self, call: ToolUse) -> ToolUse | None:
        """The call as it must run, if it has been decided, in its own form or in that one."""
        given, to_run = self._cleared.get(call.id, (None, None))
        is_same = to_run and to_run.tool == call.tool and call.input in (given, to_run.input)
        return to_run if is_same else None

    def _awaits_rewritten(self, call_id: str) -> bool:
        """It keeps one reply for each id, so a second reply would drop the first's rewriting."""
        given, to_run = self._cleared.get(call_id, (None, None))
        return to_run is not None and to_run.input != given

    def _release_stop(self) -> None:
        if self._held_stop is not None:
            self.respond(self._held_stop, {})
            self._held_stop = None

    def _on_missing_tool(self, tool: str, *, is_own: bool) -> None:
        self.emit(ev.ToolStarted(tool))
        if tool in _ALWAYS_LOADED:
            self.deny("", tool)
        if not is_own:
            return
        self._misses += 1
        self._turn.note_notice(f"The model called {tool}, which it was not offered.")
        if self._misses == _MISSES_BEFORE_IT_HANGS or self._turn.is_stuck:
            reason = Reason.PERMISSION_DENIED if tool in _ALWAYS_LOADED else Reason.UNKNOWN
            message = f"The model kept calling {tool}, which it was not offered."
            self._abandon(Failure(reason, message))


def _hook_reply(denial: str | None, new_input: JsonObject | None) -> JsonObject:
    # To say "allow" here would skip the user's deny rules. The CLI may thus ask again.
    fields: JsonObject = {"updatedInput": new_input} if new_input else {}
    if denial is not None:
        fields = {"permissionDecision": "deny", "permissionDecisionReason": denial}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}} if fields else {}


def _permission(denial: str | None, _new_input: JsonObject | None) -> JsonObject:
    return {"allowed": True} if denial is None else {"allowed": False, "reason": denial}
