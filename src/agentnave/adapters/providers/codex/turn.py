"""One turn of the run's own thread: its answer, its retries and its steered messages."""

from collections.abc import Callable

from agentnave.adapters.providers.codex.calls import call_in
from agentnave.adapters.providers.codex.endings import turn_failure
from agentnave.adapters.providers.codex.hooks import stopped_by
from agentnave.adapters.providers.common.endings import CONTENT_FILTER
from agentnave.adapters.providers.common.wire import JsonObject, text_at
from agentnave.domain import events as ev

FILTERED_WARNING = "A content filter stopped one reply, and Codex had the model answer again."


class CodexTurn:
    def __init__(self, text: str, model: str | None, emit: Callable[[ev.Event], None]) -> None:
        self.text = text
        self.model = model
        self._emit = emit
        self.id: str | None = None
        """Set once the prompt is in the history. An earlier interrupt fails, or loses it."""
        self.wants_interrupt = False
        self.outcome: str | None = None
        """`completed`, `interrupted` or `failed`, once Codex has ended the turn."""
        self.answer = ""
        self.awaits_sub_agents = False
        self.is_sequel = False
        """Whether it goes on as a second turn of Codex's, which has no prompt."""
        self.unsent: dict[str, str] = {}
        self.offered: set[str] = set()
        self.accepted: list[str] = []
        self.recorded: list[str] = []
        """Steered messages that are in the history, and that the model has yet to react to."""
        self.hook_objection: str | None = None
        """From a hook after which the model has not been heard again."""
        self._is_marked_final = False
        self._has_earlier_answer = False
        self._streamed_message: str | None = None
        self._retries = 0

    def on_text(self, message_id: str, text: str) -> None:
        self._emit(ev.Said(text, continues=message_id == self._streamed_message))
        self._streamed_message = message_id

    def on_retry(self, error: JsonObject) -> None:
        failure = turn_failure(error)
        if failure is CONTENT_FILTER:
            self.answer = ""
            self._emit(ev.Warned(FILTERED_WARNING))
        else:
            # A whole message stays in the history, so the model may only add to it.
            self._hold_answer()
        self._retries += 1
        self._emit(ev.Retrying(failure.reason, self._retries))

    def on_item_started(self, item: JsonObject) -> None:
        kind = text_at(item, "type")
        if kind in ("hookPrompt", "contextCompaction"):
            self._hold_answer()
        elif kind != "userMessage":
            self._retries = 0
            if self._is_marked_final and (kind == "agentMessage" or call_in(item)):
                self._hold_answer()
            elif call_in(item):  # with no phase, only this shows that the model narrated
                self.answer = ""
            self._warn_of_hook()
            self.settle_recorded(ev.Steer.SEEN)

    def on_message_completed(self, item: JsonObject) -> None:
        text = text_at(item, "text")
        if text_at(item, "id") != self._streamed_message:
            self._emit(ev.Said(text))
        if text.strip() and text_at(item, "phase") != "commentary" and not item.get("delivery"):
            self.answer, self._is_marked_final = text, text_at(item, "phase") == "final_answer"

    def on_steering_recorded(self, message_id: str) -> None:
        self.accepted.remove(message_id)
        self.recorded.append(message_id)
        if self.answer or self._has_earlier_answer:
            self._emit(ev.Answered(self.answer))
            self.answer, self._has_earlier_answer = "", False

    def settle_recorded(self, outcome: ev.Steer) -> None:
        for message_id in self.recorded:
            self._emit(ev.Steered(message_id, outcome))
        self.recorded.clear()

    def on_completed(self) -> None:
        """Codex also calls a turn completed when a hook has stopped it."""
        self.outcome = "completed"
        if self.hook_objection and not (self.answer or self._has_earlier_answer):
            self._emit(ev.Failed(stopped_by(self.hook_objection)))
            self.outcome = "failed"
        else:
            self._warn_of_hook()

    def _warn_of_hook(self) -> None:
        if self.hook_objection:
            self._emit(ev.Warned(f"An objection came from the {self.hook_objection}"))
            self.hook_objection = None

    def _hold_answer(self) -> None:
        if self.answer:
            self._emit(ev.AnswerHeld(self.answer))
            self.answer, self._has_earlier_answer = "", True
