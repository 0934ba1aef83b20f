"""Following grok's turns. It starts some by itself: for a message that came too late to join the
last one, and when background work ends. Ours is over only when none of those is running or due.
"""

from dataclasses import replace

from agentnave.adapters.providers.channels.acp.conversation import (
    AcpStage,
    prompt_of,
)
from agentnave.adapters.providers.channels.acp.errors import retrying
from agentnave.adapters.providers.common.arguments import as_plain_text
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    list_at,
    object_at,
    text_at,
    value_at,
)
from agentnave.adapters.providers.grok.session import GrokSession
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain import limits
from agentnave.domain.events import (
    Answered,
    AwaitingBackground,
    Event,
    Said,
    Spent,
    Steer,
    Steered,
    ToolStarted,
)
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.request import Request
from agentnave.domain.usage import TOKEN_FIGURES, Usage

LONGEST_INTERJECTION = 20_000
"""In bytes. grok cuts a long message in mid-turn, so such a one waits to be a turn of its own."""

_ERROR_TYPES = {
    "auth": Reason.NOT_SIGNED_IN,
    "rate_limited": Reason.RATE_LIMITED,
    "empty_response": Reason.EMPTY_ANSWER,
    "context_length": Reason.LIMIT_REACHED,
}
_MODEL_OUTPUT = ("agent_message_chunk", "agent_thought_chunk", "tool_call_delta_chunk")
_TICKS_IN_A_DOLLAR = 10**10
_UNKNOWN_COST = Spent(Usage(), frozenset({"total_cost_usd"}))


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
        self.text_is_whole = False
        self.structured: str | None = None
        self.error_type = ""
        self.held: dict[str, str] = {}
        """Messages that wait for the prompt to start, which they must not overtake."""
        self.offered: list[str] = []
        self.accepted: list[str] = []
        self.due: list[str] = []
        """Accepted messages that the next model request is sure to carry."""


class GrokConversation(GrokSession):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._turn = _GrokTurn()
        self._tasks: list[str] = []
        self._subagents: dict[str, str] = {}

    def prompt_params(self, text: str) -> JsonObject:
        # Unless verbatim, a long prompt is cut and the rest is left in a file.
        schema = self.request.options.output_schema
        if schema is not None and schema.get("type") == "object":
            return {**prompt_of(text), "_meta": {"verbatim": True, "outputSchema": dict(schema)}}
        return {**super().prompt_params(text), "_meta": {"verbatim": True}}

    def emit(self, event: Event) -> None:
        turn = self._turn
        if isinstance(event, ToolStarted) or (isinstance(event, Said) and not event.continues):
            turn.text, turn.text_chars, turn.text_is_whole = [], 0, False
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
            (turn.due if self.calls else turn.accepted).append(message_id)
        accepted = Steer.FOLLOWS if turn.is_answered else Steer.JOINS
        self.emit(Steered(message_id, accepted if is_accepted else Steer.REFUSED))
        self._end_if_idle()

    def _on_model_output(self) -> None:
        turn = self._turn
        if turn.text_is_whole:
            if turn.due or turn.accepted:
                self.emit(Answered("".join(turn.text)))
                turn.due, turn.accepted = turn.due + turn.accepted, []
            turn.text, turn.text_is_whole, turn.structured = [], False, None
            self.close_message()
        while turn.due:
            self.emit(Steered(turn.due.pop(0), Steer.SEEN))

    # Notifications

    def on_notification(self, method: str, params: JsonObject) -> None:
        if self.stage is not AcpStage.PROMPTED:
            return
        update = object_at(params, "update")
        kind, is_ours = text_at(update, "sessionUpdate"), self.is_ours(params)
        if kind == "response_completed":
            self.emit(_spent_on(object_at(update, "usage"), is_ours))
        if not is_ours:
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
                turn.text_is_whole = True
                turn.due, turn.accepted = turn.due + turn.accepted, []
            case "hook_execution":
                self.note_hooks(update)
            case "retry_state":
                self._on_retry(update)
            case "turn_completed":
                self._on_turn_completed(update)
            case "background_tasks":
                live = (t for t in list_at(update, "tasks") if text_at(t, "status") == "running")
                self._tasks = [text_at(task, "command")[:200] or "a task" for task in live]
                self._on_background_change()
            case "subagent_spawned":
                self.emit(_UNKNOWN_COST)
                name = f"subagent {text_at(update, 'description')[:200]}"
                self._subagents[text_at(update, "subagent_id")] = name
                self._on_background_change()
            case "subagent_finished":
                self._subagents.pop(text_at(update, "subagent_id"), None)
                self._on_background_change()
            case _:
                pass

    def _on_running(self, prompt_id: str) -> None:
        turn = self._turn
        if prompt_id != turn.running and turn.text_is_whole and not (turn.due or turn.accepted):
            self._await("the results of background work")
        turn.running = prompt_id
        turn.activity += 1
        self._offer_messages()

    def _on_background_change(self) -> None:
        self._turn.is_extended = True
        self._end_if_idle()

    def _on_retry(self, state: JsonObject) -> None:
        self._turn.error_type = text_at(state, "error_type")
        if text_at(state, "type") == "retrying":
            named = _ERROR_TYPES.get(self._turn.error_type)
            cause = failure_from(text_at(state, "reason"), reason=named)
            self.emit(retrying(cause, count_at(state, "attempt")))

    def _on_turn_completed(self, completed: JsonObject) -> None:
        turn, usage = self._turn, object_at(completed, "usage")
        if usage:
            ticks = count_at(usage, "costUsdTicks")
            is_whole = not usage.get("costIsPartial") and not usage.get("usageIsIncomplete")
            cost = ticks / _TICKS_IN_A_DOLLAR if ticks and is_whole else None
            self.emit(Spent(Usage(total_cost_usd=cost)) if cost else _UNKNOWN_COST)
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
        if text_at(result, "_meta", "cancellationCategory") == "max_turns_reached":
            self.end_turn(Failure(Reason.LIMIT_REACHED, "The run reached max_turns."))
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
            if work := [*self._tasks, *self._subagents.values()]:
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
        failure = super().failure_in(error)
        if failure.reason is Reason.UNKNOWN:
            return replace(failure, reason=_ERROR_TYPES.get(self._turn.error_type, Reason.UNKNOWN))
        return failure

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        turn, self._turn = self._turn, _GrokTurn()
        for message_id in turn.offered:
            self.emit(Steered(message_id, Steer.JOINS))  # grok has it, though it may never be seen
        for message_id in turn.held:
            self.emit(Steered(message_id, Steer.REFUSED))
        super().end_turn(failure, structured)


def _spent_on(response: JsonObject, is_ours: bool) -> Spent:
    """One model request. The turn's own total is missing on failure, and omits subagents."""
    read, written = count_at(response, "input_tokens"), count_at(response, "output_tokens")
    turns = 1 if is_ours else None
    if read is None or written is None:
        return Spent(Usage(num_turns=turns), TOKEN_FIGURES)
    read += count_at(response, "cache_creation_input_tokens") or 0
    cached = count_at(response, "cache_read_input_tokens") or 0
    return Spent(Usage(turns, None, read, cached, written))
