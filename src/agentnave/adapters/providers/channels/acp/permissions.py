"""Follows an ACP agent's tool calls, and has its permission requests decided.

Permission is only ever given once: an "always" would outlive the run in the agent's own settings.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

from agentnave.adapters.providers.channels.acp.tool_call import ENDED, AcpToolCall, text_of
from agentnave.adapters.providers.channels.json_rpc import JsonRpcConversation, RequestId
from agentnave.adapters.providers.common.wire import JsonObject, list_at, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import ToolDenied, ToolEnded, ToolStarted
from agentnave.domain.permissions import Decision, Grant, least_access
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolCall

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
        """The tool's name, from the first message about a call. ACP has no field for it."""
        return text_at(update, "kind") or text_at(update, "title")

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        """Whether the agent itself stopped the call, going by its last update."""
        return False

    def is_users_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        """Whether such a denial comes from a rule or a hook of the user's."""
        return False

    def describe(self, call: AcpToolCall) -> ToolCall:
        """The call in the domain's terms. A driver adds what it knows of its own agent."""
        return call.as_tool_call(self.request.cwd)

    def subject(self, call: AcpToolCall) -> str:
        """The call's command or paths, for the event log."""
        return call.subject(self.request.cwd)

    def grant_for(self, call: ToolCall) -> Grant:
        return Grant.of(self.request)

    def least_access(self, call: AcpToolCall) -> Access | None:
        """The lowest level that would let a denied call run. None if the agent never asked."""
        return least_access(self.describe(call), Grant.of(self.request)) if call.asked else None

    def exit_code_in(self, ending: JsonObject) -> int | None:
        """The exit code that a command's last update states. The protocol has no field for it."""
        return None

    def output_in(self, call: AcpToolCall, ending: JsonObject) -> str:
        """What a call's last update shows, less anything that the agent has added."""
        return text_of(ending)

    def refusal(self, reason: str | None) -> JsonObject:
        """What to add to a refusal, for an agent that can pass a reason on to its model."""
        return {}

    def on_tool_completed(self, call: AcpToolCall) -> None:
        """Called when a call has run to its end."""

    def on_subagents_tool_update(self, update: JsonObject) -> None:
        self._call_in(update).is_aside = True
        self.on_tool_update(update)

    def on_tool_update(self, update: JsonObject) -> None:
        call = self._call_in(update)
        status = text_at(update, "status")
        # A pending call with structured input may not have its arguments yet.
        if status != "pending" or "rawInput" not in update:
            self._announce(call)
        if status not in ENDED:
            return
        if self.is_denial(call, update):
            self.deny(call, by_user_settings=self.is_users_denial(call, update))
        elif status == "completed":
            self.on_tool_completed(call)
        if not call.denied:
            code = self.exit_code_in(update) if call.kind == "execute" else None
            failed = status == "failed" or bool(code)
            self.emit(ToolEnded(call.name, call.id, failed, code, self.output_in(call, update)))
        del self.calls[call.id]
        for key in [key for key, asked in self._questions.items() if asked.call is call]:
            self._cancel_question(key)

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        if method != "session/request_permission":
            self.reject(request_id)
            return
        if not self.takes_questions():
            self.respond(request_id, _CANCELLED)
            return
        call = self._call_in(object_at(params, "toolCall"), asks=True)
        call.allowed = False
        self._announce(call)
        # Of two options of one kind, the first is the agent's plain one.
        offered = reversed(list_at(params, "options"))
        options = {text_at(option, "kind"): text_at(option, "optionId") for option in offered}
        self._asked += 1
        key = str(self._asked)
        self._questions[key] = _Question(request_id, call, options)
        if "allow_once" in options:
            described = self.describe(call)
            settle = partial(self._settle, key)
            self.approvals.submit(key, described, self.grant_for(described), settle)
        else:
            self._settle(key, Decision.DENY, None)

    def cancel_questions(self) -> None:
        for key in list(self._questions):
            self._cancel_question(key)

    def on_request_cancelled(self, request_id: object) -> None:
        """The agent no longer waits for the reply to one of its requests."""
        for key in [k for k, asked in self._questions.items() if asked.request_id == request_id]:
            self._cancel_question(key)

    def _cancel_question(self, key: str) -> None:
        self.respond(self._questions.pop(key).request_id, _CANCELLED)
        self.approvals.withdraw(key)

    def deny(self, call: AcpToolCall, *, by_user_settings: bool = False) -> None:
        if not call.denied:
            call.denied = self.was_denied = True
            least = self.least_access(call)
            self.emit(ToolDenied(call.name, self.subject(call), least, by_user_settings))

    def _settle(self, key: str, decision: Decision, reason: str | None) -> None:
        # An ACP agent's commands reach the sandbox through a stand-in shell.
        is_sandboxed = decision is Decision.SANDBOX and self.launch_spec.sandbox is not None
        question, allow = self._questions.pop(key), is_sandboxed or decision is Decision.ALLOW
        question.call.allowed = allow
        option = question.options.get("allow_once" if allow else "reject_once")
        reply = {"outcome": {"outcome": "selected", "optionId": option}} if option else _CANCELLED
        self.respond(question.request_id, reply if allow else {**reply, **self.refusal(reason)})
        if not allow:
            self.deny(question.call)

    def _call_in(self, update: JsonObject, *, asks: bool = False) -> AcpToolCall:
        call_id = text_at(update, "toolCallId")
        if call_id not in self.calls:
            if len(self.calls) >= _OPEN_CALLS:
                del self.calls[next(iter(self.calls))]
            self.calls[call_id] = AcpToolCall(call_id, self.tool_name(update)[:200] or "tool")
        self.calls[call_id].asked |= asks
        self.calls[call_id].absorb(update)
        return self.calls[call_id]

    def _announce(self, call: AcpToolCall) -> None:
        if not call.announced:
            call.announced = True
            self.emit(ToolStarted(call.name, self.subject(call), call.id, call.is_aside))
