"""Takes a CLI's permission requests from their arrival to their answer, on every channel.

A request first waits until the launcher has resolved its paths, if the decision depends on them.
Then `decide` either settles it, or it waits for the manager's answer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from agentnave.adapters.shell_parser import with_parts
from agentnave.domain.events import ApprovalRequested, ApprovalWithdrawn, Event
from agentnave.domain.permissions import Decision, Grant, decide, depends_on_parts, depends_on_paths
from agentnave.domain.tool_call import ToolCall

Settle = Callable[[Decision, str | None], None]
"""Tells the CLI the outcome, which is never ASK, and any reason that the manager gave."""

# The snapshot shows far less, but only after secrets are masked, which needs them whole.
_KEPT_PREVIEW_CHARS = 64 * 1024


@dataclass(frozen=True, slots=True)
class _UndecidedCall:
    call: ToolCall
    grant: Grant
    settle: Settle
    unresolved: list[str]
    real_paths: dict[str, str | None] = field(default_factory=dict[str, str | None])


class Approvals:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self._undecided: dict[str, _UndecidedCall] = {}
        self._asked: dict[str, Settle] = {}
        self._passes: list[str] = []

    @property
    def open_ids(self) -> list[str]:
        """The requests that are not settled yet."""
        return [*self._asked, *self._undecided]

    def submit(self, request_id: str, call: ToolCall, grant: Grant, settle: Settle) -> None:
        """`settle` is called once, now or later, unless the request is withdrawn first."""
        if depends_on_parts(call, grant):
            call = with_parts(call)
            if grant.uses_sandbox:
                settle = partial(self._settle_with_pass, call.command, settle)
        paths = call.paths if depends_on_paths(call, grant) else ()
        if unresolved := [absolute for path in paths if (absolute := path.absolute(grant.cwd))]:
            self._undecided[request_id] = _UndecidedCall(call, grant, settle, unresolved)
        else:
            self._decide(request_id, call, grant, settle)

    @property
    def path_to_resolve(self) -> str | None:
        return next(iter(self._undecided.values())).unresolved[0] if self._undecided else None

    def on_path_resolved(self, real_path: str | None) -> None:
        request_id, waiting = next(iter(self._undecided.items()))
        waiting.real_paths[waiting.unresolved.pop(0)] = real_path
        if not waiting.unresolved:
            del self._undecided[request_id]
            call = waiting.call.resolved_by(waiting.real_paths.get, waiting.grant.cwd)
            self._decide(request_id, call, waiting.grant, waiting.settle)

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        """Passes on the manager's answer. One to a request that is not waiting is ignored."""
        if settle := self._asked.pop(request_id, None):
            settle(Decision.ALLOW if allow else Decision.DENY, reason)

    def deny_all(self, reason: str) -> None:
        settles = [*self._asked.values(), *(each.settle for each in self._undecided.values())]
        self.clear()
        for settle in settles:
            settle(Decision.DENY, reason)

    def withdraw(self, request_id: str) -> None:
        """Drops a request for which the CLI no longer waits."""
        self._undecided.pop(request_id, None)
        if self._asked.pop(request_id, None):
            self._emit(ApprovalWithdrawn(request_id))

    def clear(self) -> None:
        """Drops every request with no event, since the end of a turn withdraws them all."""
        self._undecided.clear()
        self._asked.clear()

    def take_passes(self) -> list[str]:
        passes, self._passes = self._passes, []
        return passes

    def _settle_with_pass(
        self, command: str, settle: Settle, decision: Decision, reason: str | None
    ) -> None:
        if decision is Decision.ALLOW:
            self._passes.append(command)
        settle(decision, reason)

    def _decide(self, request_id: str, call: ToolCall, grant: Grant, settle: Settle) -> None:
        decision = decide(call, grant)
        if decision is Decision.ASK:
            self._asked[request_id] = settle
            detail, preview = call.detail_with_links(grant.cwd), call.preview[:_KEPT_PREVIEW_CHARS]
            self._emit(
                ApprovalRequested(request_id, call.tool, detail, preview or None, call.parts)
            )
        else:
            settle(decision, None)
