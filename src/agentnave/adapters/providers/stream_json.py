"""The stream-json channel that Claude Code and CodeBuddy share. It needs no handshake.

Each turn is a user line in, then `system/init`, messages and a `result` out. Control requests go
both ways beside them. What a `result` means differs, and is left to each CLI's subclass.
"""

from abc import abstractmethod
from typing import ClassVar

from agentnave.adapters.providers.error_text import failure_from
from agentnave.adapters.providers.json_lines import JsonLinesConversation
from agentnave.adapters.providers.wire import JsonObject, json_text, list_at, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import (
    ApprovalRequested,
    ApprovalWithdrawn,
    Described,
    Failed,
    Said,
    SessionOpened,
    ToolDenied,
    ToolStarted,
    TurnEnded,
)
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.request import Request

_NO_APPROVER = "This run's access level does not allow that, and nobody can approve it."
_SUBJECT_KEYS = ("command", "file_path", "notebook_path", "url", "pattern", "path")


class StreamJsonConversation(JsonLinesConversation):
    user_line_fields: ClassVar[JsonObject] = {}
    interrupt_fields: ClassVar[JsonObject] = {}

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec)
        self.request = request
        self.in_turn = False
        self.working = False
        """Whether the CLI is between an `init` and its `result`."""
        self.interrupting = False
        self.open_calls: dict[str, str] = {}
        """The names of the tool calls that have no result yet, by id."""
        self._session_id = ""
        self._model = ""
        self._last_message_id = ""
        self._denied_calls: set[str] = set()
        self._approvals: dict[str, JsonObject] = {}
        self._controls_sent = 0
        self._after_switch: tuple[str, str] | None = None

    @abstractmethod
    def on_result(self, result: JsonObject) -> None: ...

    @abstractmethod
    def is_denial(self, outcome: JsonObject, message: JsonObject) -> bool:
        """Whether a `tool_result` block of this message says that the CLI stopped the call."""

    @abstractmethod
    def permission(self, allow: bool, tool_input: JsonObject, reason: str) -> JsonObject:
        """The body of a reply to `can_use_tool`."""

    def on_other(self, kind: object, message: JsonObject) -> None:
        """A line of a type that only one of the CLIs writes."""

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self.in_turn = True
        if model is None:
            self.send_prompt(text)
        else:
            # The prompt waits, so that a refused switch is not answered by the old model.
            self._after_switch = (self.control("set_model", model=model), text)

    def interrupt(self) -> None:
        if self.in_turn and not self.interrupting:
            self.interrupting = True
            # Before `init` there is nothing to interrupt, and the request would be lost.
            if self.working:
                self.control("interrupt", **self.interrupt_fields)

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        if (asked := self._approvals.pop(request_id, None)) is not None:
            self._settle(request_id, asked, allow, reason or "The user denied this.")

    def send_prompt(self, text: str) -> None:
        self.send_text(text)

    def send_text(self, text: str, **fields: str) -> None:
        content = {"role": "user", "content": text}
        self.send({"type": "user", "message": content, **self.user_line_fields, **fields})

    def control(self, subtype: str, **fields: object) -> str:
        self._controls_sent += 1
        request_id = f"agentnave-{self._controls_sent}"
        self.send(control_request(request_id, subtype, **fields))
        return request_id

    def deny(self, call_id: str, tool: str) -> None:
        """A denial can be reported in three places; it counts once."""
        if call_id not in self._denied_calls:
            if call_id:
                self._denied_calls.add(call_id)
            self.emit(ToolDenied(tool or "unknown"))

    def fail(self, failure: Failure) -> None:
        if self.in_turn:
            self.emit(Failed(failure))
            self.end_turn("")

    def end_turn(self, answer: str | None, structured: str | None = None) -> None:
        if self.in_turn:
            self.emit(TurnEnded(answer, structured, self.interrupting))
        self.in_turn = self.interrupting = False
        self._approvals.clear()

    def handle(self, message: JsonObject) -> None:
        match kind := message.get("type"):
            case "assistant":
                self.on_assistant(message)
            case "user":
                self.on_user(message)
            case "system" if message.get("subtype") == "init":
                self.on_init(message)
            case "result":
                self._on_any_result(message)
            case "control_request":
                self._on_request(text_at(message, "request_id"), object_at(message, "request"))
            case "control_cancel_request":
                if self._approvals.pop(asked := text_at(message, "request_id"), None) is not None:
                    self.emit(ApprovalWithdrawn(asked))
            case "control_response":
                self.on_response(object_at(message, "response"))
            case _:
                self.on_other(kind, message)

    def on_init(self, init: JsonObject) -> None:
        self._note_session(init)
        self._note_model(text_at(init, "model"))
        if self.interrupting and not self.working:
            self.control("interrupt", **self.interrupt_fields)
        self.working = True

    def on_assistant(self, message: JsonObject) -> None:
        body = object_at(message, "message")
        is_own = not message.get("parent_tool_use_id")
        if is_own and body.get("model") != self._model:
            self._note_model(text_at(body, "model"))
        for block in list_at(body, "content"):
            kind = text_at(block, "type")
            if kind == "text" and is_own:
                message_id = text_at(body, "id")
                continues = bool(message_id) and message_id == self._last_message_id
                self._last_message_id = message_id
                self.emit(Said(text_at(block, "text"), continues))
            elif kind == "tool_use":
                self._last_message_id = ""
                self.on_call(
                    text_at(block, "id"), text_at(block, "name"), object_at(block, "input")
                )

    def on_call(self, call_id: str, tool: str, tool_input: JsonObject) -> None:
        self.open_calls[call_id] = tool
        self.emit(ToolStarted(tool, _subject(tool_input)))

    def on_user(self, message: JsonObject) -> None:
        for block in list_at(message, "message", "content"):
            if text_at(block, "type") == "tool_result":
                call_id = text_at(block, "tool_use_id")
                tool = self.open_calls.pop(call_id, "")
                if not self.interrupting and self.is_denial(object_at(block), message):
                    self.deny(call_id, tool)

    def on_response(self, response: JsonObject) -> None:
        if self._after_switch is None or self._after_switch[0] != response.get("request_id"):
            return
        (_, text), self._after_switch = self._after_switch, None
        if response.get("subtype") == "success":
            self.send_prompt(text)
            return
        problem = text_at(response, "error") or "The CLI refused to switch model."
        unsupported = "control request" in problem.lower()
        reason = Reason.CLI_MISMATCH if unsupported else Reason.MODEL_NOT_FOUND
        self.fail(failure_from(problem, reason=reason))

    def _on_any_result(self, result: JsonObject) -> None:
        self.working = False
        self.open_calls.clear()
        if not result.get("is_error"):
            self._note_session(result)
        for denial in list_at(result, "permission_denials"):
            call_id = text_at(denial, "tool_use_id")
            if self.interrupting:
                self._denied_calls.add(call_id)  # an approval that the interrupt withdrew
            else:
                self.deny(call_id, text_at(denial, "tool_name"))
        self.on_result(result)

    def _note_session(self, message: JsonObject) -> None:
        session_id = text_at(message, "session_id")
        if session_id and session_id != self._session_id:
            self._session_id = session_id
            self.emit(SessionOpened(session_id))

    def _note_model(self, model: str) -> None:
        # Messages that the CLI makes up itself come from the model "<synthetic>".
        if model and model != self._model and not model.startswith("<"):
            self._model = model
            self.emit(Described(model=model))

    def _on_request(self, request_id: str, asked: JsonObject) -> None:
        if asked.get("subtype") != "can_use_tool":
            self._respond(request_id, "error", error="This client does not offer that request.")
        elif self.request.access is Access.ASK and self.in_turn:
            self._approvals[request_id] = asked
            tool_input = object_at(asked, "input")
            detail = _subject(tool_input) or json_text(tool_input)
            self.emit(ApprovalRequested(request_id, text_at(asked, "tool_name"), detail))
        else:
            self._settle(request_id, asked, self.request.access is Access.FULL, _NO_APPROVER)

    def _settle(self, request_id: str, asked: JsonObject, allow: bool, reason: str) -> None:
        decision = self.permission(allow, object_at(asked, "input"), reason)
        self._respond(request_id, "success", response=decision)
        if not allow:
            self.deny(text_at(asked, "tool_use_id"), text_at(asked, "tool_name"))

    def _respond(self, request_id: str, subtype: str, **fields: object) -> None:
        response = {"subtype": subtype, "request_id": request_id, **fields}
        self.send({"type": "control_response", "response": response})


def control_request(request_id: str, subtype: str, **fields: object) -> JsonObject:
    request = {"subtype": subtype, **fields}
    return {"type": "control_request", "request_id": request_id, "request": request}


def outcome_text(outcome: JsonObject) -> str:
    """The first text of a `tool_result`, whose content is a string or a list of blocks."""
    blocks = list_at(outcome, "content")
    return text_at(blocks[0], "text") if blocks else text_at(outcome, "content")


def error_text(result: JsonObject) -> str:
    errors = "; ".join(error for error in list_at(result, "errors") if isinstance(error, str))
    return errors or text_at(result, "result") or text_at(result, "subtype") or "The turn failed."


def _subject(tool_input: JsonObject) -> str:
    return next((found for key in _SUBJECT_KEYS if (found := text_at(tool_input, key))), "")
