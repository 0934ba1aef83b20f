"""One `codex app-server` process: its handshake, then its thread's turns.

Codex's own sub-agents share the channel, each as a thread. Their tool calls and tokens count;
their text does not.
"""

from dataclasses import dataclass, field, replace

from agentnave.adapters.providers.channels.json_lines import with_schema_instruction
from agentnave.adapters.providers.channels.json_rpc import JsonRpcConversation, RequestId
from agentnave.adapters.providers.codex import reports as reports
from agentnave.adapters.providers.codex.access import ThreadOpener, objection_to
from agentnave.adapters.providers.codex.strict_schema import is_strict
from agentnave.adapters.providers.codex.tools import ToolWatch, call_in
from agentnave.adapters.providers.common.wire import JsonObject, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain import events as ev
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.request import JsonSchema, Request

HELLO: JsonObject = {
    "clientInfo": {"name": "agentnave", "version": "1"},
    "capabilities": {
        # For `runtimeWorkspaceRoots` and `permissions`, with which a resume resets its sandbox.
        "experimentalApi": True,
        "optOutNotificationMethods": ["thread/started", "turn/diff/updated"],
    },
}
_RULES_WARNING = (
    "The user has Codex execpolicy rules, so even an approved command ran without the network, "
    "and could not write to .git."
)
_OBJECTION_HINT = "Ask the user to check Codex's config, or use another provider."


def _is_native(schema: JsonSchema | None) -> bool:
    return schema is not None and is_strict(dict(schema))


def turn_text(text: str, schema: JsonSchema | None) -> str:
    return text if _is_native(schema) else with_schema_instruction(text, schema)


def _input(text: str) -> list[JsonObject]:
    return [{"type": "text", "text": text}]


@dataclass(slots=True)
class _CodexTurn:
    text: str
    model: str | None
    id: str | None = None
    """Set once the prompt is in the thread's history. An earlier interrupt fails, or loses it."""
    wants_interrupt: bool = False
    outcome: str | None = None
    """Codex's status, once it has completed the turn."""
    answer: str = ""
    streamed_message: str | None = None
    retries: int = 0
    awaits_sub_agents: bool = False
    is_sequel: bool = False
    """It goes on as a second turn of Codex's, which has no prompt."""
    unsent: dict[str, str] = field(default_factory=dict[str, str])
    offered: set[str] = field(default_factory=set[str])
    accepted: list[str] = field(default_factory=list[str])
    recorded: list[str] = field(default_factory=list[str])
    """Steered messages that are in the history, and that the model has yet to react to."""


class CodexConversation(JsonRpcConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec)
        self._request = request
        self._opener = ThreadOpener(request, self.call, self._on_thread, self._on_call_error)
        self._tools = ToolWatch(self, request)
        self._meter = reports.TokenMeter()
        self._facts = ev.Described()
        self._is_greeted = False
        self._thread_id: str | None = None
        self._turn: _CodexTurn | None = None
        self._live_turns: dict[str, str] = {}
        """By thread."""
        self._resets_at: float | None = None

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self._turn = _CodexTurn(text, model)
        self._tools.begin_turn()
        if self._thread_id:
            self._start_turn()
        elif self._is_greeted:
            self._opener.begin()
        else:
            self.call("initialize", HELLO, self._on_greeting, self._on_call_error)

    def steer(self, message_id: str, text: str) -> None:
        if self._turn is None or self._turn.outcome or self._turn.wants_interrupt:
            self.emit(ev.Steered(message_id, ev.Steer.REFUSED))
        else:
            self._turn.unsent[message_id] = text
            self._send_steering(self._turn)

    def interrupt(self) -> None:
        if turn := self._turn:
            turn.wants_interrupt = True
            self._send_interrupt(turn)
            self._end_if_idle()

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        super().answer(request_id, allow, reason)
        if allow and self._opener.overrides_rules:
            self.emit(ev.Warned(_RULES_WARNING))

    def receive_stderr(self, chunk: bytes) -> None:
        self._tools.on_stderr(chunk)

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        self._tools.on_request(request_id, method, params)

    def _on_greeting(self, _: JsonObject) -> None:
        self._is_greeted = True
        self.notify("initialized", {})
        self.call("account/read", {}, self._on_account, lambda _: None)
        self._opener.begin()

    def _on_account(self, reply: JsonObject) -> None:
        is_custom = reply.get("requiresOpenaiAuth") is False
        source = reports.account_kind(reply) or ("custom model provider" if is_custom else None)
        self._describe(auth_source=source)

    def _describe(self, **facts: str | None) -> None:
        """All that is known, since a warm process goes on to serve another invocation."""
        self._facts = replace(self._facts, **{key: fact for key, fact in facts.items() if fact})
        self.emit(self._facts)

    def _on_thread(self, opened: JsonObject) -> None:
        if not (thread_id := text_at(opened, "thread", "id")):
            self._fail(Failure(Reason.CLI_MISMATCH, "Codex opened a thread without naming it."))
        elif objection := objection_to(opened, self._request):
            self._fail(Failure(Reason.CLI_MISMATCH, objection, hint=_OBJECTION_HINT))
        else:
            self._thread_id = thread_id
            self._tools.is_sandboxed = text_at(opened, "sandbox", "type") != "dangerFullAccess"
            path = text_at(opened, "thread", "path")
            self._describe(model=text_at(opened, "model"), transcript_path=path)
            self._start_turn()

    def _start_turn(self) -> None:
        if (turn := self._turn) is None or self._thread_id is None:
            return
        self.emit(ev.SessionOpened(self._thread_id))
        self._describe(model=turn.model)
        self._call_turn(
            _input(turn_text(turn.text, self._request.options.output_schema)), turn.model
        )

    def _call_turn(self, content: list[JsonObject], model: str | None = None) -> None:
        params: JsonObject = {"threadId": self._thread_id, "input": content}
        if model:
            params["model"] = model
        if (schema := self._request.options.output_schema) and _is_native(schema):
            params["outputSchema"] = dict(schema)
        self.call("turn/start", params, lambda _: None, self._on_call_error)

    def _send_steering(self, turn: _CodexTurn) -> None:
        while turn.id and turn.unsent:
            message_id = next(iter(turn.unsent))
            self._offer(turn, message_id, turn.unsent.pop(message_id))

    def _offer(self, turn: _CodexTurn, message_id: str, text: str) -> None:
        def settle(outcome: ev.Steer) -> None:
            turn.offered.discard(message_id)
            if outcome is ev.Steer.REFUSED and message_id in turn.accepted:
                turn.accepted.remove(message_id)
            self.emit(ev.Steered(message_id, outcome))
            self._end_if_idle()

        turn.offered.add(message_id)
        turn.accepted.append(message_id)
        params = {"threadId": self._thread_id, "expectedTurnId": turn.id, "input": _input(text)}
        self.call(
            "turn/steer",
            params | {"clientUserMessageId": message_id},
            lambda _: settle(ev.Steer.JOINS),
            lambda _: settle(ev.Steer.REFUSED),
        )

    def _send_interrupt(self, turn: _CodexTurn) -> None:
        if turn.wants_interrupt and turn.id and not turn.outcome:
            params = {"threadId": self._thread_id, "turnId": turn.id}
            # An error means that the turn has just ended by itself.
            self.call("turn/interrupt", params, lambda _: None, lambda _: None)

    def on_notification(self, method: str, params: JsonObject) -> None:
        thread, item = text_at(params, "threadId"), object_at(params, "item")
        match method:
            case "turn/started":
                self._live_turns[thread] = text_at(params, "turn", "id")
            case "turn/completed":
                self._live_turns.pop(thread, None)
            case "item/started":
                self._tools.on_started(item)
            case "item/completed":
                self._tools.on_completed(item)
            case "serverRequest/resolved":
                self._tools.on_resolved(params.get("requestId"))
            case "item/autoApprovalReview/completed":
                if text_at(params, "review", "status") == "approved":
                    self._tools.note_approval()
            case "thread/tokenUsage/updated":
                is_in_turn = self._live_turns.get(thread) == text_at(params, "turnId")
                if spent := self._meter.read(params, is_in_turn=is_in_turn):
                    self.emit(spent)
            case "account/rateLimits/updated":
                self._resets_at = reports.reset_time(object_at(params, "rateLimits"))
            case _:
                pass
        if self._turn and thread == self._thread_id:
            self._on_own_thread(self._turn, method, params)
        if method == "turn/completed":
            self._end_if_idle()

    def _on_own_thread(self, turn: _CodexTurn, method: str, params: JsonObject) -> None:
        match method:
            case "turn/started" if turn.is_sequel:
                self._on_under_way(turn, text_at(params, "turn", "id"))
            case "item/started":
                self._on_item_started(turn, object_at(params, "item"))
            case "item/completed":
                self._on_item_completed(turn, object_at(params, "item"), text_at(params, "turnId"))
            case "item/agentMessage/delta":
                message = text_at(params, "itemId")
                self.emit(ev.Said(text_at(params, "delta"), message == turn.streamed_message))
                turn.streamed_message = message
            case "error" if params.get("willRetry") is True:
                turn.retries += 1
                reason = reports.turn_failure(object_at(params, "error")).reason
                self.emit(ev.Retrying(reason, turn.retries))
            case "model/rerouted":
                self._describe(model=text_at(params, "toModel"))
            case "turn/completed":
                turn.outcome = text_at(params, "turn", "status") or "unknown"
                if turn.outcome not in ("completed", "interrupted"):
                    error = object_at(params, "turn", "error")
                    self.emit(ev.Failed(reports.turn_failure(error, self._resets_at)))
            case _:
                pass

    def _on_item_started(self, turn: _CodexTurn, item: JsonObject) -> None:
        if text_at(item, "type") in ("userMessage", "hookPrompt", "contextCompaction"):
            return
        turn.retries = 0
        if call_in(item):  # some models give no phase, and only this shows that they narrated
            turn.answer = ""
        self._settle_recorded(turn, ev.Steer.SEEN)

    def _settle_recorded(self, turn: _CodexTurn, outcome: ev.Steer) -> None:
        for message_id in turn.recorded:
            self.emit(ev.Steered(message_id, outcome))
        turn.recorded.clear()

    def _on_item_completed(self, turn: _CodexTurn, item: JsonObject, turn_id: str) -> None:
        match text_at(item, "type"):
            case "agentMessage":
                text = text_at(item, "text")
                if text_at(item, "id") != turn.streamed_message:
                    self.emit(ev.Said(text))
                if text_at(item, "phase") != "commentary" and not item.get("delivery"):
                    turn.answer = text
            case "userMessage" if (message_id := text_at(item, "clientId")) in turn.accepted:
                turn.accepted.remove(message_id)
                turn.recorded.append(message_id)
                if turn.answer:
                    self.emit(ev.Answered(turn.answer))
                    turn.answer = ""
            case "userMessage" if turn.id is None:
                self._on_under_way(turn, turn_id)
            case _:
                pass

    def _on_under_way(self, turn: _CodexTurn, turn_id: str) -> None:
        turn.id = turn_id
        self._send_steering(turn)
        self._send_interrupt(turn)

    def _on_call_error(self, error: JsonObject) -> None:
        self._fail(reports.call_failure(error))

    def _fail(self, failure: Failure) -> None:
        if turn := self._turn:
            self.emit(ev.Failed(failure))
            turn.outcome = "failed"
            self._end_if_idle()

    def _end_if_idle(self) -> None:
        turn = self._turn
        if turn is None or turn.outcome is None or turn.offered:
            return
        is_complete = turn.outcome == "completed" and not turn.wants_interrupt
        if is_complete and turn.recorded:
            # It came just too late: Codex filed it in the history, and did not ask the model.
            self._settle_recorded(turn, ev.Steer.FOLLOWS)
            turn.id = turn.outcome = None
            turn.is_sequel = True
            self._call_turn([])
        elif is_complete and self._live_turns:
            if not turn.awaits_sub_agents:
                self.emit(ev.AwaitingBackground(turn.answer, "Codex's sub-agents"))
                turn.answer, turn.awaits_sub_agents = "", True
        else:
            self._end(turn)

    def _end(self, turn: _CodexTurn) -> None:
        self._turn = None
        for message_id in (*turn.accepted, *turn.unsent):
            self.emit(ev.Steered(message_id, ev.Steer.REFUSED))
        self._tools.end_turn(is_complete=turn.outcome == "completed")
        self.emit(ev.TurnEnded(turn.answer, interrupted=turn.outcome == "interrupted"))
