"""One run of one task, from its request to its result. Times are seconds since its start."""

from collections.abc import Iterable
from dataclasses import replace

from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.command_prefixes import cover
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.event_log import KEPT_CHARS, EventLog
from agentnave.domain.events import (
    Answered,
    AnswerHeld,
    ApprovalRequested,
    ApprovalWithdrawn,
    Event,
    Retrying,
    Spent,
    Steered,
    ToolDenied,
    ToolStarted,
    VersionStated,
)
from agentnave.domain.evidence import Verification
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.inbox import Inbox, Message
from agentnave.domain.lifecycle import TRANSITIONS, Ending, Phase, Trigger
from agentnave.domain.progress import Progress
from agentnave.domain.provider import Profile
from agentnave.domain.redaction import Redactor
from agentnave.domain.request import Request
from agentnave.domain.result import Result, Snapshot
from agentnave.domain.sandbox import Stop
from agentnave.domain.text import one_line, shortened
from agentnave.domain.turn import Turn, TurnTrigger
from agentnave.domain.validation import check_remember

_ACTION_CHARS = 120
_OWN_EVENTS = frozenset({Steered, ApprovalRequested, ApprovalWithdrawn, VersionStated})
# The budget is checked only when the model goes on, so that it never costs a finished answer.
_GOING_ON = (ToolStarted, AnswerHeld, Answered, Retrying)
# A CLI may hide some calls, as Codex does its polling. Then only its requests show that it goes on.
_MOST_REQUESTS_PAST_BUDGET = 2
_MORE_MESSAGES_LOST = "More messages were not delivered than are listed here."


class Invocation:
    def __init__(
        self, id: str, request: Request, profile: Profile, redactor: Redactor | None = None
    ) -> None:
        self.id = id
        self.request = request
        self.profile = profile
        self.redactor = redactor or Redactor()
        self.log = EventLog(self.redactor)
        can_ask = request.access in (Access.ASK, Access.INHERIT)
        self.progress = Progress(request.session_id, self.log, profile.shell_tool, can_ask=can_ask)
        self.inbox = Inbox(request.prompt)
        self.turn = Turn(id)
        self.phase = Phase.QUEUED
        self.ending: Ending | None = None
        self.cause: Failure | None = None
        """What went wrong, for an ending that did not come from the CLI's events."""
        self.result: Result | None = None
        self.notices: list[str] = []
        """AgentNave's own warnings. They are apart from the CLI's, which could crowd them out."""
        self.manager_denials: list[ToolDenied] = []
        self.unanswered: ApprovalRequested | None = None
        """The approval that was waiting when the run ended."""
        self.verification: Verification | None = None
        self.check_stops: dict[Stop, str] = {}
        """What the sandbox stopped of the check, each with the line that shows it."""
        self.over_budget: str | None = None
        """Which limit of the budget was passed, once the run is being stopped for that."""
        self._requests_past_budget = 0
        self._has_budget = bool(request.options.budget.limits)
        self._last_event_at: float | None = None
        self._remembered: list[str] = []

    @property
    def session_id(self) -> str | None:
        return self.progress.session_id or self.request.session_id

    @property
    def has_heard_from_cli(self) -> bool:
        return self._last_event_at is not None

    @property
    def needs_answer(self) -> bool:
        """Whether the run cannot go on until somebody answers an approval or a dialog."""
        return not self.ending and bool(self.turn.next_approval or self.progress.dialog)

    def advance(self, trigger: Trigger) -> bool:
        """False if the table has no such move: something else came first."""
        phase = TRANSITIONS.get((self.phase, trigger))
        self.phase = phase or self.phase
        return phase is not None

    def end(self, ending: Ending, cause: Failure | None = None) -> bool:
        if not self.advance(Trigger.END):
            return False
        self.ending, self.cause, self.unanswered = ending, cause, self.turn.next_approval
        return True

    def settle(self, result: Result) -> None:
        if self.advance(Trigger.SETTLE):
            self.result = result

    def apply_next_model(self) -> None:
        """A process is about to start, and can start on the next turn's model."""
        self.request = self.request.with_model(self.inbox.take_next_model())

    def begin_turn(self, seconds: float) -> Message:
        message = self.inbox.take()
        self.progress.begin_turn()
        self.verification, self.check_stops = None, {}
        self.turn.advance(TurnTrigger.BEGIN)
        self._advance_turn()
        self.request = self.request.with_model(message.model)
        if message.delivery:
            self.log.add(seconds, "message", message.text)
        return message

    def end_turn(self, seconds: float) -> None:
        progress = self.progress
        progress.commands.end_turn(seconds)
        answered = progress.answer is not None
        self.inbox.end_turn(answered=answered, model_was_active=progress.model_was_active)
        self._note_lost_messages()

    def close(self, seconds: float) -> None:
        """No more events will come: account for every message."""
        self.end_turn(seconds)
        self.inbox.close()
        self._note_lost_messages()
        self.progress.flush_log()

    def answer_approval(
        self, our_id: str, allow: bool, seconds: float, remember: str | None = None
    ) -> str | None:
        """The CLI's id of the request with that id, or None if it is not pending.

        Raises `InvalidRequest` for a prefix that cannot be remembered, and then answers nothing.
        """
        if self.ending or (asked := self.turn.pending.get(our_id)) is None:
            return None
        if remember is not None and remember not in self._remembered:
            check_remember(remember, allow, asked.parts)
            if len(self._remembered) >= limits.PREFIXES:
                raise InvalidRequest(f"a run remembers at most {limits.PREFIXES} prefixes")
            self._remembered.append(remember)
        self.turn.take_approval(our_id)
        self.log.add(seconds, "answered", "allowed" if allow else "denied")
        if allow and asked.tool == self.profile.shell_tool:
            self.progress.commands.release(asked.detail, seconds)
        if not allow and len(self.manager_denials) < limits.PENDING_APPROVALS:
            self.manager_denials.append(ToolDenied(asked.tool, asked.detail[:KEPT_CHARS]))
        return asked.request_id

    def allow_remembered(self, seconds: float) -> list[str]:
        """Answers the pending requests that the remembered prefixes cover, by the CLI's ids."""
        if not self._remembered:
            return []
        prefixes = (*self._remembered, *self.request.confinement.approved_commands)
        covered = [key for key, one in self.turn.pending.items() if cover(prefixes, one.parts)]
        return list(filter(None, (self.answer_approval(key, True, seconds) for key in covered)))

    def _note_lost_messages(self) -> None:
        for warning in self.inbox.take_warnings():
            if len(self.notices) < limits.WARNINGS:
                self.notices.append(warning)
            elif _MORE_MESSAGES_LOST not in self.notices:
                self.notices.append(_MORE_MESSAGES_LOST)

    def observe(self, events: Iterable[Event], seconds: float) -> None:
        self._last_event_at = seconds
        for event in events:
            if type(event) in _OWN_EVENTS:
                self._take_own_event(event, seconds)
            self.progress.apply(event, seconds)
            if self._has_budget and not self.over_budget:
                self._check_budget(event)
        self._advance_turn()

    def _check_budget(self, event: Event) -> None:
        is_request = isinstance(event, Spent) and bool(event.usage.output_tokens)
        if not (is_request or isinstance(event, _GOING_ON)):
            return
        if excess := self.progress.excess_over(self.request.options.budget):
            self._requests_past_budget += is_request
            if not is_request or self._requests_past_budget > _MOST_REQUESTS_PAST_BUDGET:
                self.over_budget = excess

    def _take_own_event(self, event: Event, seconds: float) -> None:
        if isinstance(event, Steered):
            self.inbox.settle(event)
        elif isinstance(event, ApprovalRequested):
            self.turn.add_approval(event)
        elif isinstance(event, ApprovalWithdrawn):
            self.turn.withdraw_approval(event.request_id)
        elif isinstance(event, VersionStated):
            self._check_version(event.version, seconds)

    def _check_version(self, version: str, seconds: float) -> None:
        if problem := self.profile.problem_with_version(version):
            hint = f"Ask the user to update {self.profile.executable}."
            self.progress.abort(Failure(Reason.CLI_MISMATCH, problem, hint=hint), seconds)

    def _advance_turn(self) -> None:
        """Fires the triggers that the CLI's events have made true. Repeating one does nothing."""
        if self.progress.session_id:
            self.turn.advance(TurnTrigger.OPEN_SESSION)
        if self.progress.failure:
            self.turn.advance(TurnTrigger.FAIL)
        if self.progress.turn_end:
            self.turn.advance(TurnTrigger.END)

    def snapshot(self, seconds: float, queue_position: int | None = None) -> Snapshot:
        """Where the run stands, with secrets masked."""
        progress, heard = self.progress, self._last_event_at
        usage = progress.usage_so_far
        snapshot = self.redactor.mask(
            Snapshot(
                phase=Phase.PREPARING if self.phase is Phase.QUEUED else self.phase,
                elapsed_ms=round(seconds * 1000),
                last_event_age_ms=None if heard is None else round((seconds - heard) * 1000),
                session_id=progress.session_id,
                last_action=progress.last_action,
                tool_calls=progress.tool_calls or None,
                queue_position=queue_position,
                retrying=progress.retrying,
                approval=None if self.ending else self.turn.next_approval,
                access=self.request.access,
                provider_usage=usage if usage.known() else None,
                dialog=None if self.ending else progress.dialog,
            )
        )
        action, dialog, approval = snapshot.last_action, snapshot.dialog, snapshot.approval
        if approval:
            preview = approval.preview and shortened(approval.preview, limits.PREVIEW_CHARS)
            approval = replace(approval, preview=preview, parts=())
        return replace(
            snapshot,
            approval=approval,
            last_action=action and one_line(action, _ACTION_CHARS),
            dialog=dialog and one_line(dialog, limits.DIALOG_CHARS),
        )
