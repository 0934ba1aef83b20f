"""The stream-json channel that Claude Code and CodeBuddy share.

Each turn is a user line in, then `system/init`, messages and a `result` out. Control requests go
both ways beside them. What a `result` means differs, and is left to each CLI's subclass.
"""

import re
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

from agentnave.adapters.providers.channels.json_lines import JsonLinesConversation
from agentnave.adapters.providers.channels.stream_json.calls import (
    SHELL_TOOL,
    ToolUse,
)
from agentnave.adapters.providers.channels.stream_json.denials import REMEMBERED_DENIALS, Denials
from agentnave.adapters.providers.channels.stream_json.lines import (
    blocks_in,
    content_text,
    control_request,
    whole_text,
)
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, list_at, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain import events as ev
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Decision, Grant
from agentnave.domain.request import Request

Reply = Callable[[str | None, JsonObject | None], JsonObject]
"""Builds the CLI's reply from the reason for a denial, or from None to allow.

The second argument is the input with which an allowed call must run, if that is not its own.
"""

_NO_APPROVER = "This run's access level does not allow that, and nobody can approve it."
_TURN_IS_OVER = "The turn is over."


class StreamJsonConversation(JsonLinesConversation):
    user_line_fields: ClassVar[JsonObject] = {}
    interrupt_fields: ClassVar[JsonObject] = {}
    users_denial: ClassVar[re.Pattern[str] | None] = None
    """How the CLI words a denial by a rule or a hook of the user's."""

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec)
        self.request = request
        self.in_turn = False
        self.working = False
        """Whether the CLI is between an `init` and its `result`."""
        self.interrupting = False
        self.open_calls: dict[str, ToolUse] = {}
        """The tool calls that have no outcome yet, by id."""
        self._session_id = ""
        self._model = ""
        self._last_message_id: object = None
        self._denials = Denials(Grant.of(request))
        self._stopped_calls: set[str] = set()
        """The calls that we denied and that have no outcome yet."""
        self._controls_sent = 0
        self._prerequisites: dict[str, tuple[Reason, JsonObject]] = {}
        self._awaited: dict[str, str] = {}
        self._prompt = ""

    @abstractmethod
    def send_prompt(self, text: str) -> None: ...

    @abstractmethod
    def on_result(self, result: JsonObject) -> None: ...

    @abstractmethod
    def on_request(self, request_id: str, asked: JsonObject) -> None:
        """The CLI waits until this gets `submit`, `settle`, `respond` or `reject`."""

    @abstractmethod
    def on_other(self, kind: object, message: JsonObject) -> None:
        """A line of a type that only one of the CLIs writes."""

    @abstractmethod
    def is_denial(self, outcome: JsonObject, message: JsonObject) -> bool:
        """Whether a `tool_result` block of this message says that the CLI stopped the call."""

    @abstractmethod
    def read_command(self, call: ToolUse, outcome: JsonObject, text: str) -> tuple[int | None, str]:
        """The exit code that the shell's `tool_result` states, if any, and the bare output."""

    @property
    def is_preparing(self) -> bool:
        """Whether the prompt still waits for a control request."""
        return bool(self._prerequisites)

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self.in_turn, self._prompt = True, text
        if model is not None:
            self.require(Reason.MODEL_NOT_FOUND, "set_model", model=model)
        self._awaited = {
            self.control(subtype, **fields): subtype
            for subtype, (_, fields) in self._prerequisites.items()
        }
        self._send_prompt_when_ready()

    def interrupt(self) -> None:
        if self.in_turn and not self.interrupting:
            self.interrupting = True
            # Before `init` there is nothing to interrupt, and the request would be lost.
            if self.working:
                self.control("interrupt", **self.interrupt_fields)
            self.approvals.deny_all("The turn was interrupted.")

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        super().answer(request_id, allow, reason or "The user denied this.")

    def send_text(self, text: str, **fields: str) -> None:
        content = {"role": "user", "content": text}
        self.send({"type": "user", "message": content, **self.user_line_fields, **fields})

    def control(self, subtype: str, **fields: object) -> str:
        self._controls_sent += 1
        request_id = f"agentnave-{self._controls_sent}"
        self.send(control_request(request_id, subtype, **fields))
        return request_id

    def require(self, reason_if_refused: Reason, subtype: str, **fields: object) -> None:
        """No prompt goes until this control request has succeeded, in this turn or a later."""
        self._prerequisites[subtype] = (reason_if_refused, fields)

    def respond(self, request_id: str, body: JsonObject) -> None:
        response = {"subtype": "success", "request_id": request_id, "response": body}
        self.send({"type": "control_response", "response": response})

    def reject(self, request_id: str) -> None:
        response = {"subtype": "error", "request_id": request_id, "error": "Not offered."}
        self.send({"type": "control_response", "response": response})

    def submit(
        self,
        request_id: str,
        call: ToolUse,
        reply: Reply,
        grant: Grant,
        *,
        cli_objects: bool = False,
    ) -> None:
        """Has a permission request decided, and then replies to it."""

        def settle(decision: Decision, reason: str | None = None) -> None:
            denial = reason or _NO_APPROVER if decision is Decision.DENY else None
            new_input = call.sandboxed_input if decision is Decision.SANDBOX else None
            self.settle(request_id, call, reply, denial, new_input=new_input)

        if self._takes_requests:
            tool_call = call.as_tool_call(cli_objects=cli_objects)
            self.approvals.submit(request_id, tool_call, grant, settle)
        else:
            settle(Decision.DENY, _TURN_IS_OVER)

    def settle(
        self,
        request_id: str,
        call: ToolUse,
        reply: Reply,
        denial: str | None,
        *,
        by_user_settings: bool = False,
        new_input: JsonObject | None = None,
    ) -> None:
        """Replies to a permission request. Once the turn is over, nothing is allowed."""
        if denial is None and not self._takes_requests:
            denial = _TURN_IS_OVER
        self.respond(request_id, reply(denial, new_input))
        if denial is not None:
            self._stopped_calls.add(call.id)
            self._denials.forget(call.id)  # some models give every call the same id
            self._report_denial(call, by_user_settings)

    @property
    def _takes_requests(self) -> bool:
        return self.in_turn and not self.interrupting

    def deny(self, call_id: str, tool: str, wording: str = "") -> None:
        """Reports a call that the CLI stopped by itself, and said so in these words."""
        call = self.open_calls.get(call_id) or ToolUse(call_id, tool, {})
        self._report_denial(call, bool(self.users_denial and self.users_denial.match(wording)))

    def _report_denial(self, call: ToolUse, by_user_settings: bool) -> None:
        denied = self._denials.describe(call, by_user_settings=by_user_settings)
        if denied and self._takes_requests:
            self.emit(denied)

    def fail(self, failure: Failure) -> None:
        if self.in_turn:
            self.emit(ev.Failed(failure))
            self.end_turn(ev.TurnEnded(""))

    def end_turn(self, end: ev.TurnEnded) -> None:
        if self.in_turn:
            self.emit(end)
        self.in_turn = self.interrupting = False
        self.approvals.clear()

    def handle(self, message: JsonObject) -> None:
        match kind := message.get("type"):
            case "assistant":
                self.on_assistant(message, object_at(message, "message"))
            case "user":
                self._on_user(message)
            case "system" if message.get("subtype") == "init":
                self.on_init(message)
            case "result":
                self._on_any_result(message)
            case "control_request":
                self.on_request(text_at(message, "request_id"), object_at(message, "request"))
            case "control_cancel_request":
                self.withdraw(text_at(message, "request_id"))
            case "control_response":
                self.on_response(object_at(message, "response"))
            case _:
                self.on_other(kind, message)

    def withdraw(self, request_id: str) -> None:
        """The CLI no longer waits for that request."""
        self.approvals.withdraw(request_id)

    def on_init(self, init: JsonObject) -> None:
        # A warm process serves several invocations, and each must hear these afresh.
        self._session_id = self._model = ""
        self._note_session(init)
        self._note_model(init)
        if self.interrupting and not self.working:
            self.control("interrupt", **self.interrupt_fields)
        self.working = True

    def on_assistant(self, message: JsonObject, body: JsonObject) -> None:
        is_own = not message.get("parent_tool_use_id")
        if is_own and body.get("model", self._model) != self._model:
            self._note_model(body)
        for block in blocks_in(body):
            kind = block.get("type")
            if kind == "text" and is_own:
                self.on_text(text_at(block, "text"), message, body)
            elif kind == "tool_use":
                if is_own:
                    self.on_own_tool_use()
                call_id, tool = text_at(block, "id"), text_at(block, "name")
                self.on_call(ToolUse(call_id, tool, object_at(block, "input")))

    def on_own_tool_use(self) -> None:
        """The main model calls a tool, or gets a tool's outcome."""

    def on_own_text_as_user(self, message: JsonObject) -> None:
        """The CLI has written to the main model in the user's name."""

    def on_text(self, text: str, message: JsonObject, body: JsonObject) -> None:
        """A block of the main model's text."""
        message_id = body.get("id")
        continues = message_id is not None and message_id == self._last_message_id
        self._last_message_id = message_id
        self.emit(ev.Said(text, continues))

    def on_call(self, call: ToolUse) -> None:
        self.open_calls[call.id] = call
        self.emit(ev.ToolStarted(call.tool, call.subject, call.id))

    def close_call(self, call_id: str) -> ToolUse | None:
        """Forgets a call whose outcome has come."""
        return self.open_calls.pop(call_id, None)

    def _on_user(self, message: JsonObject) -> None:
        has_outcome = False
        for block in blocks_in(object_at(message, "message")):
            if block.get("type") == "tool_result":
                has_outcome = True
                self._on_outcome(block, message)
        if message.get("parent_tool_use_id"):
            return
        if has_outcome:
            self.on_own_tool_use()
        else:
            self.on_own_text_as_user(message)

    def _on_outcome(self, outcome: JsonObject, message: JsonObject) -> None:
        call_id = text_at(outcome, "tool_use_id")
        if is_denial := self.is_denial(outcome, message):
            self.deny(call_id, "", content_text(outcome))
        call = self.close_call(call_id)
        if call_id in self._stopped_calls:
            self._stopped_calls.remove(call_id)
        elif call and call.tool and not is_denial:
            code, output = None, whole_text(outcome)
            failed = self.is_failure(outcome, output)
            if call.tool == SHELL_TOOL:
                code, output = self.read_command(call, outcome, output)
            self.emit(ev.ToolEnded(call.tool, call_id, failed or bool(code), code, output))

    def is_failure(self, outcome: JsonObject, output: str) -> bool:
        return outcome.get("is_error") is True

    def on_response(self, response: JsonObject) -> None:
        subtype = self._awaited.pop(text_at(response, "request_id"), None)
        if subtype is None:
            return
        if response.get("subtype") == "success":
            del self._prerequisites[subtype]
            self._send_prompt_when_ready()
            return
        problem = text_at(response, "error") or "The CLI refused a control request."
        failure, (reason, _) = failure_from(problem), self._prerequisites[subtype]
        self.fail(Failure(reason, problem) if failure.reason is Reason.UNKNOWN else failure)

    def _send_prompt_when_ready(self) -> None:
        if self.in_turn and not self._prerequisites:
            self.send_prompt(self._prompt)
            self._prompt = ""

    def _on_any_result(self, result: JsonObject) -> None:
        self.working = False
        self.open_calls.clear()
        self._stopped_calls.clear()
        # A failure to start names a session that was never made.
        if not result.get("is_error"):
            self._note_session(result)
        # CodeBuddy lists the whole session's, of which only the latest are remembered.
        for denial in list_at(result, "permission_denials")[-REMEMBERED_DENIALS // 2 :]:
            call_id, tool = text_at(denial, "tool_use_id"), text_at(denial, "tool_name")
            self._report_denial(ToolUse(call_id, tool, object_at(denial, "tool_input")), False)
        self.on_result(result)

    def _note_session(self, message: JsonObject) -> None:
        session_id = text_at(message, "session_id")
        if session_id and session_id != self._session_id:
            self._session_id = session_id
            self.emit(ev.SessionOpened(session_id))

    def _note_model(self, message: JsonObject) -> None:
        # Messages that the CLI makes up itself come from the model "<synthetic>".
        if (model := text_at(message, "model")) and not model.startswith("<"):
            self._model = model
            self.emit(ev.Described(model=model))
