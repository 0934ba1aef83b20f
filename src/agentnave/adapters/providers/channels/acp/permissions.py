"""An agent's tool calls and permission requests, settled by the access level.

Permission is only ever given once: an "always" would outlive the run in the agent's own settings.
"""

from abc import abstractmethod
from dataclasses import dataclass

from agentnave.adapters.providers.channels.acp.tool_call import AcpToolCall
from agentnave.adapters.providers.channels.json_rpc import JsonRpcConversation, RequestId
from agentnave.adapters.providers.common.wire import JsonObject, list_at, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import ApprovalRequested, ApprovalWithdrawn, ToolDenied, ToolStarted
from agentnave.domain.request import Request

EDITING = (Access.EDIT, Access.ASK)

_OPEN_CALLS = 1000
_CANCELLED: JsonObject = {"outcome": {"outcome": "cancelled"}}


@dataclass(frozen=True, slots=True)
class _Question:
    request_id: RequestId
    call: AcpToolCall
    options: dict[str, str]
    """Option ids by kind."""


class AcpPermissions(JsonRpcConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec)
        self.request = request
        self.calls: dict[str, AcpToolCall] = {}
        self._questions: dict[str, _Question] = {}
        self._asked = 0
        self.was_denied = False

    @abstractmethod
    def takes_questions(self) -> bool:
        """Whether a turn is running and has not been interrupted."""

    def tool_name(self, update: JsonObject) -> str:
        """From the first message about a call. The protocol has no field for it."""
        return text_at(update, "kind") or text_at(update, "title")

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        """Whether the agent itself stopped the call, going by its last update."""
        return False

    def is_within_level(self, call: AcpToolCall, params: JsonObject) -> bool:
        """Whether the level allows, with nobody asked, what the agent asks for."""
        return False

    def describe(self, call: AcpToolCall) -> str:
        return call.detail(self.request.cwd)

    def refusal(self, reason: str | None) -> JsonObject:
        """What to add to a refusal, for an agent that can pass a reason on to its model."""
        return {}

    def on_tool_completed(self, call: AcpToolCall) -> None:
        """The call has run."""

    def on_tool_update(self, update: JsonObject) -> None:
        call = self._call_in(update)
        status = text_at(update, "status")
        # A pending call with structured input may not have its arguments yet.
        if status != "pending" or "rawInput" not in update:
            self._announce(call)
        if status in ("completed", "failed"):
            if self.is_denial(call, update):
                self.deny(call)
            elif status == "completed":
                self.on_tool_completed(call)
            del self.calls[call.id]
            for key in [key for key, asked in self._questions.items() if asked.call is call]:
                self.respond(self._questions.pop(key).request_id, _CANCELLED)
                self.emit(ApprovalWithdrawn(key))

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        if method != "session/request_permission":
            self.reject(request_id)
            return
        if not self.takes_questions():
            self.respond(request_id, _CANCELLED)
            return
        call = self._call_in(object_at(params, "toolCall"))
        call.asked = True
        self._announce(call)
        options = {text_at(o, "kind"): text_at(o, "optionId") for o in list_at(params, "options")}
        question = _Question(request_id, call, options)
        if self.request.access is Access.FULL or self.is_within_level(call, params):
            self._settle(question, allow=True)
        elif self.request.access is Access.ASK and "allow_once" in options:
            self._asked += 1
            key = str(self._asked)
            self._questions[key] = question
            self.emit(ApprovalRequested(key, call.name, self.describe(call)))
        else:
            self._settle(question, allow=False)

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        if question := self._questions.pop(request_id, None):
            self._settle(question, allow=allow, reason=reason)

    def cancel_questions(self) -> None:
        for key, question in self._questions.items():
            self.respond(question.request_id, _CANCELLED)
            self.emit(ApprovalWithdrawn(key))
        self._questions.clear()

    def deny(self, call: AcpToolCall) -> None:
        if not call.denied:
            call.denied = self.was_denied = True
            self.emit(ToolDenied(call.name))

    def _settle(self, question: _Question, *, allow: bool, reason: str | None = None) -> None:
        allow = allow and "allow_once" in question.options
        option = question.options.get("allow_once" if allow else "reject_once")
        reply = {"outcome": {"outcome": "selected", "optionId": option}} if option else _CANCELLED
        self.respond(question.request_id, reply if allow else {**reply, **self.refusal(reason)})
        if not allow:
            self.deny(question.call)

    def _call_in(self, update: JsonObject) -> AcpToolCall:
        call_id = text_at(update, "toolCallId")
        if call_id not in self.calls:
            if len(self.calls) >= _OPEN_CALLS:
                del self.calls[next(iter(self.calls))]
            self.calls[call_id] = AcpToolCall(call_id, self.tool_name(update)[:200] or "tool")
        self.calls[call_id].absorb(update)
        return self.calls[call_id]

    def _announce(self, call: AcpToolCall) -> None:
        if not call.announced:
            call.announced = True
            self.emit(ToolStarted(call.name, self.describe(call)))
