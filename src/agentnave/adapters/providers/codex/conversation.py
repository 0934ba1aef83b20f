"""One `codex app-server` process: its handshake, then its thread's turns.

Codex's own sub-agents share the channel, each as a thread. Their tool calls and tokens count;
their text does not.
"""

from dataclasses import replace

from agentnave.adapters.providers.channels.json_lines import with_schema_instruction
from agentnave.adapters.providers.channels.json_rpc import JsonRpcConversation, RequestId
from agentnave.adapters.providers.codex import reports
from agentnave.adapters.providers.codex.access import ThreadOpener
from agentnave.adapters.providers.codex.calls import denial_by_hook
from agentnave.adapters.providers.codex.endings import call_failure, failure_of_turn
from agentnave.adapters.providers.codex.hooks import objection_of
from agentnave.adapters.providers.codex.log import LogReader, LongWait, SandboxViolation
from agentnave.adapters.providers.codex.sandbox import objection_to
from agentnave.adapters.providers.codex.sandbox_check import SandboxCheck
from agentnave.adapters.providers.codex.strict_schema import is_strict
from agentnave.adapters.providers.codex.tools import ToolWatch
from agentnave.adapters.providers.codex.turn import CodexTurn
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
    "The user has Codex execpolicy rules, so even an approved command ran in a sandbox: "
    "unable to write to .git, and with no network unless network is true."
)
_ONE_FILE_WARNING = (
    "This version of Codex can hide only one file, so commands could read the user's other "
    "credential files. Ask the user to update it."
)
_OBJECTION_HINT = "Ask the user to check Codex's config, or use another provider."


def _is_native(schema: JsonSchema | None) -> bool:
    return schema is not None and is_strict(dict(schema))


def turn_text(text: str, schema: JsonSchema | None) -> str:
    return text if _is_native(schema) else with_schema_instruction(text, schema)


def _input(text: str) -> list[JsonObject]:
    return [{"type": "text", "text": text}]


class CodexConversation(JsonRpcConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec)
        self._request = request
        self._opener = ThreadOpener(request, self.call, self._on_thread, self._on_call_error)
        self._sandbox_check = SandboxCheck(self, self._end_if_idle)
        self._tools = ToolWatch(self, request, self._sandbox_check)
        self._log = LogReader()
        self._meter = reports.TokenMeter()
        self._facts = ev.Described()
        self._is_greeted = False
        self._thread_id: str | None = None
        self._turn: CodexTurn | None = None
        self._live_turns: dict[str, str] = {}
        """By thread."""
        self._resets_at: float | None = None

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self._turn = CodexTurn(text, model, self.emit)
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
        for entry in self._log.feed(chunk):
            if isinstance(entry, LongWait):
                self.emit(ev.Failed(entry.failure))
                self.interrupt()
            elif isinstance(entry, SandboxViolation):
                self._tools.on_violation(entry)
            else:
                self.emit(entry)

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        self._tools.on_request(request_id, method, params)

    def _on_greeting(self, greeting: JsonObject) -> None:
        if version := reports.version_in(greeting):
            self.emit(ev.VersionStated(version))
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
        elif objection := objection_to(opened, self._request, self._opener.path_rules):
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
        if self._opener.hides_one_file:
            self.emit(ev.Warned(_ONE_FILE_WARNING))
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

    def _send_steering(self, turn: CodexTurn) -> None:
        while turn.id and turn.unsent:
            message_id = next(iter(turn.unsent))
            self._offer(turn, message_id, turn.unsent.pop(message_id))

    def _offer(self, turn: CodexTurn, message_id: str, text: str) -> None:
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

    def _send_interrupt(self, turn: CodexTurn) -> None:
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
            case "hook/completed":
                self._on_hook(object_at(params, "run"), thread)
            case "process/exited":
                self._opener.on_process_exited(params)
            case "configWarning" if "sandbox uses bubblewrap" in text_at(params, "summary"):
                self._sandbox_check.begin()
            case "account/rateLimits/updated":
                self._resets_at = reports.reset_time(object_at(params, "rateLimits"))
            case _:
                pass
        if self._turn and thread == self._thread_id:
            self._on_own_thread(self._turn, method, params)
        if method == "turn/completed":
            self._end_if_idle()

    def _on_own_thread(self, turn: CodexTurn, method: str, params: JsonObject) -> None:
        match method:
            case "turn/started" if turn.is_sequel:
                self._on_under_way(turn, text_at(params, "turn", "id"))
            case "item/started":
                turn.on_item_started(object_at(params, "item"))
            case "item/completed":
                self._on_item_completed(turn, object_at(params, "item"), text_at(params, "turnId"))
            case "item/agentMessage/delta":
                turn.on_text(text_at(params, "itemId"), text_at(params, "delta"))
            case "error" if params.get("willRetry") is True:
                turn.on_retry(object_at(params, "error"))
            case "model/rerouted":
                self._describe(model=text_at(params, "toModel"))
            case "turn/completed":
                if failure := failure_of_turn(object_at(params, "turn"), self._resets_at):
                    self.emit(ev.Failed(failure))
                    turn.outcome = "failed"
                elif text_at(params, "turn", "status") == "interrupted":
                    turn.outcome = "interrupted"
                else:
                    turn.on_completed()
            case _:
                pass

    def _on_hook(self, run: JsonObject, thread: str) -> None:
        if not (objection := objection_of(run)):
            return
        if text_at(run, "eventName") == "preToolUse":
            self.emit(denial_by_hook(objection))
        elif self._turn and thread == self._thread_id:
            self._turn.hook_objection = objection

    def _on_item_completed(self, turn: CodexTurn, item: JsonObject, turn_id: str) -> None:
        match text_at(item, "type"):
            case "agentMessage":
                turn.on_message_completed(item)
            case "userMessage" if (message_id := text_at(item, "clientId")) in turn.accepted:
                turn.on_steering_recorded(message_id)
            case "userMessage" if turn.id is None:
                self._on_under_way(turn, turn_id)
            case _:
                pass

    def _on_under_way(self, turn: CodexTurn, turn_id: str) -> None:
        turn.id = turn_id
        self._send_steering(turn)
        self._send_interrupt(turn)

    def _on_call_error(self, error: JsonObject) -> None:
        self._fail(call_failure(error))

    def _fail(self, failure: Failure) -> None:
        if turn := self._turn:
            self.emit(ev.Failed(failure))
            turn.outcome = "failed"
            self._end_if_idle()

    def _end_if_idle(self) -> None:
        turn = self._turn
        if turn is None or turn.outcome is None or turn.offered or self._sandbox_check.is_pending:
            return
        is_complete = turn.outcome == "completed" and not turn.wants_interrupt
        if is_complete and turn.recorded:
            # It came just too late: Codex filed it in the history, and did not ask the model.
            turn.settle_recorded(ev.Steer.FOLLOWS)
            turn.id = turn.outcome = None
            turn.is_sequel = True
            self._call_turn([])
        elif is_complete and self._live_turns:
            if not turn.awaits_sub_agents:
                self.emit(ev.AwaitingBackground(turn.answer, "Codex's sub-agents"))
                turn.answer, turn.awaits_sub_agents = "", True
        else:
            self._end(turn)

    def _end(self, turn: CodexTurn) -> None:
        self._turn = None
        for message_id in (*turn.accepted, *turn.unsent):
            self.emit(ev.Steered(message_id, ev.Steer.REFUSED))
        self._tools.end_turn(is_complete=turn.outcome == "completed")
        self.emit(ev.TurnEnded(turn.answer, interrupted=turn.outcome == "interrupted"))
