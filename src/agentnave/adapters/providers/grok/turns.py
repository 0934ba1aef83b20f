"""Following grok's turns. It starts some by itself: for a message that came too late to join the
last one, and when background work ends. Ours is over only when none of those is running or due.
"""

from agentnave.adapters.providers.channels.acp.conversation import AcpStage, prompt_of
from agentnave.adapters.providers.channels.acp.endings import MAY_BE_CUT_OFF
from agentnave.adapters.providers.channels.acp.errors import retrying
from agentnave.adapters.providers.common.arguments import as_plain_text
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    object_at,
    text_at,
    value_at,
)
from agentnave.adapters.providers.grok import endings, usage
from agentnave.adapters.providers.grok.background import BackgroundWork
from agentnave.adapters.providers.grok.session import GrokSession
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain import limits
from agentnave.domain.events import (
    Answered,
    AnswerHeld,
    AwaitingBackground,
    Event,
    Said,
    Steer,
    Steered,
    ToolStarted,
)
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.request import Request

LONGEST_INTERJECTION = 20_000
"""In bytes. grok cuts a long message in mid-turn, so such a one waits to be a turn of its own."""

_MODEL_OUTPUT = ("agent_message_chunk", "agent_thought_chunk", "tool_call_delta_chunk")


class _GrokTurn:
    def __init__(self) -> None:
        self.running = ""
        """The id of the prompt that grok works on."""
        self.is_answered = False
        """Whether our own prompt has its result."""
        self.is_extended = False
        """Whether a message or background work could make grok go on after that."""
        self.activity = 0
        self.text: list[str] = []
        self.text_chars = 0
        self.reply_has_ended = False
        """Whether `text` is of a reply that has ended, with no tool call after it."""
        self.reply_lacks_usage = False
        self.is_final = False
        """Whether grok has taken that reply as an answer, as it does before its Stop hooks."""
        self.structured: str | None = None
        self.error_type = ""
        self.held: dict[str, str] = {}
        """Messages that wait for the prompt to start, which they must not overtake."""
        self.offered: list[str] = []
        self.accepted: list[str] = []
        self.due: list[str] = []
        """Accepted messages that the next model request is sure to carry."""


class GrokConversation(GrokSession):
    stop_reasons = endings.STOP_REASONS

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._turn = _GrokTurn()
        self._background = BackgroundWork()

    def prompt_params(self, text: str) -> JsonObject:
        # Unless verbatim, a long prompt is cut and the rest is left in a file.
        schema = self.request.options.output_schema
        if schema is not None and schema.get("type") == "object":
            return {**prompt_of(text), "_meta": {"verbatim": True, "outputSchema": dict(schema)}}
        return {**super().prompt_params(text), "_meta": {"verbatim": True}}

    def emit(self, event: Event) -> None:
        turn = self._turn
        is_own_call = isinstance(event, ToolStarted) and not event.is_aside
        if is_own_call or (isinstance(event, Said) and not event.continues):
            turn.text, turn.text_chars, turn.reply_has_ended = [], 0, False
        if isinstance(event, Said) and turn.text_chars <= limits.ANSWER_BYTES:
            turn.text.append(event.text)
            turn.text_chars += len(event.text)
        super().emit(event)

    # Messages in mid-turn

    def steer(self, message_id: str, text: str) -> None:
        is_too_long = len(text.encode(errors="replace")) > LONGEST_INTERJECTION
        if self.stage is AcpStage.IDLE or self.interrupted or self._turn.is_answered or is_too_long:
            self.emit(Steered(message_id, Steer.REFUSED))
        else:
            self._turn.held[message_id] = text
            self._offer_messages()

    def _offer_messages(self) -> None:
        turn = self._turn
        while turn.running and turn.held and not self.interrupted:
            message_id = next(iter(turn.held))
            turn.offered.append(message_id)
            turn.is_extended = True
            self.call(
                "_x.ai/interject",
                {"sessionId": self.session_id, "text": as_plain_text(turn.held.pop(message_id))},
                lambda reply, key=message_id: self._on_offer(key, reply.get("error") is None),
                lambda _, key=message_id: self._on_offer(key, False),
            )

    def _on_offer(self, message_id: str, is_accepted: bool) -> None:
        turn = self._turn
        if message_id not in turn.offered:
            return
        turn.offered.remove(message_id)
        if is_accepted:
            is_in_call = any(not call.is_aside for call in self.calls.values())
            (turn.due if is_in_call else turn.accepted).append(message_id)
        accepted = Steer.FOLLOWS if turn.is_answered else Steer.JOINS
        self.emit(Steered(message_id, accepted if is_accepted else Steer.REFUSED))
        self._end_if_idle()

    def _on_model_output(self) -> None:
        turn = self._turn
        has_messages = bool(turn.due or turn.accepted)
        # With neither cause, grok has asked for the rest of a reply that reached the token limit.
        if turn.reply_has_ended and (has_messages or turn.is_final):
            answer = "".join(turn.text)
            self.emit(Answered(answer) if has_messages else AnswerHeld(answer))
            turn.due, turn.accepted = turn.due + turn.accepted, []
            turn.text, turn.structured = [], None
            self.close_message()
        turn.reply_has_ended = turn.is_final = False
        while turn.due:
            self.emit(Steered(turn.due.pop(0), Steer.SEEN))

    # Notifications

    def on_notification(self, method: str, params: JsonObject) -> None:
        if self.stage is not AcpStage.PROMPTED:
            return
        update = object_at(params, "update")
        kind, is_ours = text_at(update, "sessionUpdate"), self.is_ours(params)
        if kind == "response_completed":
            self.emit(usage.spent_on_request(object_at(update, "usage"), is_ours=is_ours))
        if not is_ours:
            if kind in ("tool_call", "tool_call_update"):
                self.on_subagents_tool_update(update)
            return
        if kind in _MODEL_OUTPUT:
            self._on_model_output()
        if method == "_x.ai/queue/changed" and (running := text_at(params, "runningPromptId")):
            self._on_running(running)
        self._follow(kind, update)
        super().on_notification(method, params)

    def _follow(self, kind: str, update: JsonObject) -> None:
        turn = self._turn
        match kind:
            case "response_completed":
                turn.reply_has_ended, turn.error_type = True, ""
                turn.reply_lacks_usage = not object_at(update, "usage")
                turn.due, turn.accepted = turn.due + turn.accepted, []
                self.forget_hooks()
            case "hook_execution":
                turn.is_final |= text_at(update, "event_name") == "stop"
                self.note_hooks(update)
            case "retry_state":
                self._on_retry(update)
            case "turn_completed":
                turn.is_final = True
                self._on_turn_completed(update)
            case _:
                if kind == "subagent_spawned":
                    self.emit(usage.UNKNOWN_COST)
                if self._background.absorb(kind, update):
                    turn.is_extended = True
                    self._end_if_idle()

    def _on_running(self, prompt_id: str) -> None:
        turn = self._turn
        if prompt_id != turn.running and turn.reply_has_ended and not (turn.due or turn.accepted):
            self._await("the results of background work")
        turn.running = prompt_id
        turn.activity += 1
        self._offer_messages()

    def _on_retry(self, state: JsonObject) -> None:
        turn = self._turn
        # The update that gives up after several attempts has no type.
        turn.error_type = text_at(state, "error_type") or turn.error_type
        if text_at(state, "type") == "retrying":
            named = endings.ERROR_TYPES.get(turn.error_type)
            cause = failure_from(text_at(state, "reason"), reason=named)
            self.emit(retrying(cause, count_at(state, "attempt")))
            if not turn.reply_has_ended:
                self.close_message()

    def _on_turn_completed(self, completed: JsonObject) -> None:
        turn = self._turn
        if spent := object_at(completed, "usage"):
            self.emit(usage.cost_of_turn(spent))
        if text_at(completed, "prompt_id") == turn.running:
            turn.running = ""
        stop_reason = text_at(completed, "stop_reason")
        if turn.is_answered and stop_reason != "end_turn":
            said = text_at(completed, "agent_result") or stop_reason
            failure = self.failure_in({"message": said})
            known = failure.reason is not Reason.UNKNOWN or stop_reason == "error"
            self.end_turn(failure if known else self.failure_of_stop(stop_reason))
        else:
            self._end_if_idle()

    # The end

    def interrupt(self) -> None:
        super().interrupt()
        if self._turn.is_answered and not self._turn.running:
            self.end_turn()

    def on_prompt_result(self, result: JsonObject) -> None:
        turn = self._turn
        facts = object_at(result, "_meta")
        if failure := endings.failure_of_category(facts, was_denied=self.was_denied):
            self.end_turn(failure)
        elif text_at(result, "stopReason") != "end_turn" or self.interrupted:
            super().on_prompt_result(result)
        else:
            structured = value_at(result, "_meta", "structuredOutput")
            turn.structured = None if structured is None else json_text(structured)
            turn.is_answered = True
            if text_at(result, "_meta", "promptId") == turn.running or not turn.is_extended:
                turn.running = ""
            self._end_if_idle()

    def _end_if_idle(self) -> None:
        turn = self._turn
        if not turn.is_answered or turn.running or turn.offered:
            return
        if not turn.is_extended:
            self.end_turn(structured=turn.structured)
            return
        turn.activity += 1
        activity = turn.activity

        def decide(_: JsonObject) -> None:
            if turn is not self._turn or turn.activity != activity:
                return
            if work := self._background.names:
                self._await(", ".join(work))
            else:
                self.end_turn(structured=turn.structured)

        # The session answers in order, so by then it has announced any turn of its own.
        self.call("_x.ai/session/info", {"sessionId": self.session_id}, decide, decide)

    def _await(self, work: str) -> None:
        turn = self._turn
        self.emit(AwaitingBackground("".join(turn.text), work))
        turn.text = []

    def failure_in(self, error: JsonObject) -> Failure:
        return endings.with_error_type(super().failure_in(error), self._turn.error_type)

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        turn, self._turn = self._turn, _GrokTurn()
        for message_id in turn.offered:
            self.emit(Steered(message_id, Steer.JOINS))  # grok has it, though it may never be seen
        for message_id in turn.held:
            self.emit(Steered(message_id, Steer.REFUSED))
        if turn.reply_lacks_usage and turn.is_answered and not (failure or self.interrupted):
            self.emit(MAY_BE_CUT_OFF)
        super().end_turn(failure, structured)
