"""All that a run's events add up to. Its size is bounded, however many events there are."""

from dataclasses import replace

from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.answer import TurnText
from agentnave.domain.budget import Budget
from agentnave.domain.command_log import CommandLog
from agentnave.domain.event_log import KEPT_CHARS, EventLog, text_of_call
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.spending import Spending
from agentnave.domain.usage import Usage

_MOST_NOTES = 50

# A CLI may still print while it is being stopped; that must not alter a turn that has ended.
_AFTER_TURN = (
    ev.SessionOpened,
    ev.Described,
    ev.Spent,
    ev.ToolDenied,
    ev.CommandStopped,
    ev.Warned,
)


class Progress:
    def __init__(
        self, session_to_resume: str | None, log: EventLog, shell_tool: str, *, can_ask: bool
    ) -> None:
        """`can_ask` says whether the model can get approval for what a sandbox has stopped."""
        self._can_ask = can_ask
        self._held_stops: list[ev.ToolDenied] = []
        self._log = log
        self._shell_tool = shell_tool
        self._expected_session = session_to_resume
        self._spending = Spending()
        self._unlogged_since: float | None = None
        self._action: tuple[str, str] | ev.ToolStarted | None = None
        self.session_id: str | None = None
        self.facts = ev.Described()
        self.text = TurnText()
        self.turn_end: ev.TurnEnded | None = None
        self.failure: Failure | None = None
        self.retrying: ev.Retrying | None = None
        self.was_rate_limited = False
        self.dialog: str | None = None
        self.tool_calls = 0
        self.commands = CommandLog()
        self.has_run_commands = False
        self._tool_calls_before_turn = 0
        self.denied_tools: list[str] = []
        self.warnings: list[str] = []
        self.denials: list[ev.ToolDenied] = []
        self.background_work: str | None = None
        """What the CLI has been waiting for since the model last did anything."""
        self.has_awaited_work = False
        """The CLI has waited for background work in this turn."""
        self.earlier_outputs: list[str] = []
        self.dropped_outputs = 0

    @property
    def usage(self) -> Usage:
        return self._spending.exact

    @property
    def usage_so_far(self) -> Usage:
        return self._spending.so_far

    def excess_over(self, budget: Budget) -> str | None:
        unknowable = self._spending.unknowable(self.tool_calls)
        return budget.excess(self.tool_calls, self.usage_so_far, unknowable)

    @property
    def answer(self) -> str | None:
        """None unless the turn ran to its end."""
        end = self.turn_end
        if end is None or end.interrupted or self.failure:
            return None
        return self.text.answer(end.answer) or end.structured or ""

    @property
    def model_was_active(self) -> bool:
        """The model has said or done something in this turn."""
        return bool(self.text.so_far) or self.tool_calls > self._tool_calls_before_turn

    @property
    def last_action(self) -> str | None:
        if self._unlogged_since is not None:
            return f"said: {self.text.last_message[:KEPT_CHARS]}"
        if isinstance(self._action, ev.ToolStarted):
            return f"tool: {text_of_call(self._action)}"
        return self._action and ": ".join(self._action)

    def begin_turn(self) -> None:
        # An interrupted turn has no answer of its own, but may have held a finished one.
        self.keep_answer(self.answer or self.text.answer(""))
        self.flush_log()
        self._expected_session = self.session_id or self._expected_session
        self._tool_calls_before_turn = self.tool_calls
        self.text, self.has_awaited_work = TurnText(), False
        self.turn_end = self.failure = self.retrying = self.background_work = None

    def keep_answer(self, answer: str) -> None:
        """Adds the turn's text so far to `earlier_outputs`. Past the limits the oldest go."""
        outputs = self.earlier_outputs
        outputs += filter(None, (*self.text.overshadowed_by(answer), answer))
        while outputs[1:] and (
            len(outputs) > limits.EARLIER_OUTPUTS
            or sum(map(len, outputs)) > limits.EARLIER_OUTPUT_CHARS
        ):
            del outputs[0]
            self.dropped_outputs += 1

    def abort(self, failure: Failure, seconds: float) -> None:
        """Ends a turn that must not go on, though the CLI is still working on it."""
        self.apply(ev.Failed(failure), seconds)
        self.apply(ev.TurnEnded(interrupted=True), seconds)

    def note_action(self, seconds: float, kind: str, text: str) -> None:
        """Something that AgentNave itself does for the run."""
        self.flush_log()
        self._record(seconds, kind, text)

    def note_approval_sought(self) -> None:
        """The model has turned from the sandbox to an approver, whose answer now decides."""
        self._held_stops.clear()

    def warn(self, text: str) -> None:
        _add_note(self.warnings, text)

    def flush_log(self) -> None:
        """Log the open message. That waits for its end, since it may stream in word by word."""
        if self._unlogged_since is not None:
            self._record(self._unlogged_since, "said", self.text.last_message)
            self._unlogged_since = None

    def apply(self, event: ev.Event, seconds: float) -> None:
        if self.turn_end and not isinstance(event, _AFTER_TURN):
            return
        # Nearly every event is one of these three, and `match` is slow to tell them apart.
        if type(event) is ev.Said:
            if not event.text:
                return
            if not event.continues:
                self.flush_log()
            self.text.add(event.text, event.continues)
            self._unlogged_since = seconds
            self.retrying = self.background_work = None
        elif type(event) is ev.ToolStarted:
            self.flush_log()
            self.tool_calls += 1
            if not event.is_aside:
                self.text.is_open = False
                self.retrying = self.background_work = None
            self._action = event
            self._log.add_tool_start(seconds, event)
            if event.tool == self._shell_tool:
                self.commands.on_start(event, seconds)
        elif type(event) is ev.ToolEnded:
            if event.tool == self._shell_tool:
                self.has_run_commands = True
                self.commands.on_end(event, seconds)
            self._log.add_tool_end(seconds, event)
        else:
            self._apply_fact(event, seconds)

    def _apply_fact(self, event: ev.Event, seconds: float) -> None:
        match event:
            case ev.Spent() | ev.SpentSoFar():
                self._spending.add(event, self.tool_calls)
            case ev.CommandExited():
                self.commands.on_exit(event)
            case ev.Described():
                self.facts = ev.Described(
                    event.model or self.facts.model,
                    event.auth_source or self.facts.auth_source,
                    event.transcript_path or self.facts.transcript_path,
                )
            case ev.SessionOpened():
                self._open_session(event.session_id, seconds)
            case ev.Steered() | ev.VersionStated():
                pass
            case ev.ToolDenied(tool, detail) | ev.ApprovalRequested(_, tool, detail):
                if tool == self._shell_tool:
                    self.commands.hold(detail)
                self.flush_log()
                self._apply_step(event, seconds)
            case _:
                self.flush_log()
                self._apply_step(event, seconds)

    def _apply_step(self, event: ev.Event, seconds: float) -> None:
        match event:
            case ev.ToolDenied(tool, detail):
                if len(self.denials) < _MOST_NOTES:
                    short = replace(event, tool=tool[:KEPT_CHARS], detail=detail[:KEPT_CHARS])
                    self.denials.append(short)
                _add_note(self.denied_tools, tool)
                self._record(seconds, "denied", tool)
            case ev.CommandStopped(stop, command, evidence, tool):
                tool = tool or self._shell_tool
                denial = ev.ToolDenied(tool, command, stop=stop, evidence=evidence)
                if stop:
                    self._log.add(seconds, "sandbox", f"stopped ({stop}): {evidence}")
                if self.turn_end or not self._can_ask:
                    self._apply_step(denial, seconds)
                elif len(self._held_stops) < _MOST_NOTES:
                    self._held_stops.append(denial)
            case ev.ApprovalSought():
                self.note_approval_sought()
            case ev.ApprovalRequested(_, tool, detail):
                self.note_approval_sought()
                self._record(seconds, "asks", f"{tool} {detail[:KEPT_CHARS]}")
            case ev.DialogChanged(reason):
                self.dialog = reason and reason[: 2 * KEPT_CHARS]
                if reason and reason.startswith("permission"):
                    self.note_approval_sought()
                self._log.add(seconds, "dialog", reason or "closed")
            case ev.Retrying(reason, attempt):
                self.retrying = event
                self.text.start_again()
                self.was_rate_limited |= reason is Reason.RATE_LIMITED
                self._record(seconds, "retrying", f"{reason}, attempt {attempt}")
            case ev.Warned(text):
                self.warn(text)
                self._log.add(seconds, "warning", text)
            case ev.Answered(answer):
                self.keep_answer(self.text.answer(answer))
                self.text = TurnText()
            case ev.AnswerHeld(answer):
                self.text.hold(answer)
            case ev.AwaitingBackground(answer, work):
                self.text.hold(answer)
                self.background_work, self.has_awaited_work = work[:KEPT_CHARS], True
                self._record(seconds, "waiting", f"for background work: {work}")
            case ev.Failed(failure):
                self.failure = self.failure or failure
                self._record(seconds, "failed", failure.message)
            case ev.TurnEnded():
                while self._held_stops:
                    self._apply_step(self._held_stops.pop(0), seconds)
                self.commands.end_turn(seconds)
                self.turn_end = event
                self.dialog = None
                if not event.interrupted:
                    self.retrying = None
                self._log.add(seconds, "turn", "interrupted" if event.interrupted else "ended")
            case _:
                pass

    def _open_session(self, session_id: str, seconds: float) -> None:
        if not session_id or session_id == self.session_id:
            return
        if self._expected_session in (None, session_id):
            self.session_id = session_id
            self._log.add(seconds, "session", session_id)
            return
        message = f"The CLI did not find session {self._expected_session} and began a new one."
        self.abort(Failure(Reason.SESSION_NOT_FOUND, message), seconds)

    def _record(self, seconds: float, kind: str, text: str) -> None:
        text = text[:KEPT_CHARS]
        self._action = (kind, text)
        self._log.add(seconds, kind, text)


def _add_note(notes: list[str], text: str) -> None:
    if (note := text[:KEPT_CHARS]) not in notes and len(notes) < _MOST_NOTES:
        notes.append(note)
