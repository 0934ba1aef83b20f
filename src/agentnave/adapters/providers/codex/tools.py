"""Codex's tool calls: which have started, which wait for approval, and which were refused."""

from dataclasses import replace
from functools import partial

from agentnave.adapters.providers.channels.json_rpc import JsonRpcConversation, RequestId
from agentnave.adapters.providers.codex.approval_requests import Approval, approval_in
from agentnave.adapters.providers.codex.calls import (
    PATCH,
    SHELL,
    call_in,
    ending_of,
    moves_in,
    preview_in,
)
from agentnave.adapters.providers.codex.log import SandboxViolation
from agentnave.adapters.providers.codex.protection import patch_warnings
from agentnave.adapters.providers.codex.sandbox_check import SandboxCheck
from agentnave.adapters.providers.codex.stops import stops_in
from agentnave.adapters.providers.common.wire import JsonObject, list_at, text_at
from agentnave.domain.access import Access
from agentnave.domain.events import (
    ApprovalSought,
    CommandStopped,
    Failed,
    ToolDenied,
    ToolStarted,
    Warned,
)
from agentnave.domain.permissions import Decision, Grant
from agentnave.domain.request import Request
from agentnave.domain.text import one_line

_MOST_RUNNING = 256


class ToolWatch:
    def __init__(self, channel: JsonRpcConversation, request: Request, check: SandboxCheck) -> None:
        self._channel = channel
        self._request = request
        self._check = check
        self._running: dict[str, ToolStarted] = {}
        self._approved_items: set[str] = set()
        """Some of the keys of `_running`."""
        self._rpc_ids: dict[str, RequestId] = {}
        """Codex's own id for each of our open requests."""
        self._previews: dict[str, str] = {}
        """For the patches in `_running`."""
        self._failed_in_sandbox = False
        """Whether a call has failed there since the turn began or an approval was last given."""
        self.is_sandboxed = True

    def end_turn(self, *, is_complete: bool) -> None:
        emit = self._channel.emit
        if (broken := self._check.failure) and self.is_sandboxed:
            has_failed = self._failed_in_sandbox and is_complete
            emit(Failed(broken) if has_failed else Warned(broken.message))
        for call in self._running.values():
            if is_complete and call.tool == SHELL:
                emit(Warned(f"Still running when the turn ended: {one_line(call.detail, 200)}"))
        self._failed_in_sandbox = False
        self._previews.clear()
        self._running.clear()
        self._rpc_ids.clear()
        self._approved_items.clear()
        self._channel.approvals.clear()

    def note_approval(self) -> None:
        self._channel.emit(ApprovalSought())
        self._failed_in_sandbox = False

    def on_started(self, item: JsonObject) -> None:
        call, item_id = call_in(item), text_at(item, "id")
        if call and item_id not in self._running:
            if len(self._running) >= _MOST_RUNNING:
                self._forget(next(iter(self._running)))
            self._running[item_id] = call
            if call.tool == PATCH:
                self._previews[item_id] = preview_in(item)
            self._channel.emit(call)

    def on_completed(self, item: JsonObject) -> None:
        item_id, status = text_at(item, "id"), text_at(item, "status")
        was_approved = item_id in self._approved_items
        if (call := self._forget(item_id) or call_in(item)) is None:
            return
        if status == "declined" or "requires approval" in text_at(item, "error", "message"):
            self._channel.emit(_denial(call.tool, call.detail))
            return
        self._channel.emit(ending_of(call, item))
        if call.tool == PATCH and status == "completed" and not was_approved:
            paths = [path for move in moves_in(item) for path in move]
            for warning in patch_warnings(paths, self._request):
                self._channel.emit(warning)
        if self.is_sandboxed:
            output = text_at(item, "aggregatedOutput")
            has_failed = status == "failed"
            # A patch has no output, and old versions can lose that of a command which ends at once.
            if has_failed and (output.startswith("bwrap: ") or not output):
                self._on_sandbox_failure()
            for stop in stops_in(
                output, call.detail, self._request, has_failed=has_failed, was_approved=was_approved
            ):
                self._channel.emit(stop)

    def on_violation(self, violation: SandboxViolation) -> None:
        """The log tells of it, and the call may never get an item."""
        self._on_sandbox_failure()
        stops = stops_in(violation.error, "", self._request, has_failed=True)
        for stop in stops or ([CommandStopped(None)] if violation.is_certain else []):
            self._channel.emit(stop)

    def _on_sandbox_failure(self) -> None:
        """A call has failed in a way that a sandbox which cannot start would explain."""
        self._failed_in_sandbox = True
        self._check.begin()

    def on_request(self, rpc_id: RequestId, method: str, params: JsonObject) -> None:
        # Each process counts from 0, and a stale answer must not fit a later process's request.
        key = f"{text_at(params, 'turnId')[-8:]}-{rpc_id}"
        channel = self._channel
        if approval := approval_in(method, params, self._running, self._request.cwd):
            self._rpc_ids[key] = rpc_id
            settle = partial(self._settle, key, rpc_id, approval, text_at(params, "itemId"))
            preview = self._previews.get(text_at(params, "itemId"), "")
            # It asks only to leave its sandbox, which `allow_commands` therefore never grants.
            call = replace(approval.call, cli_objects=True, preview=preview)
            channel.approvals.submit(key, call, Grant.of(self._request), settle)
        elif method == "item/tool/requestUserInput":
            channel.respond(rpc_id, {"answers": {}})
            questions = " ".join(text_at(one, "question") for one in list_at(params, "questions"))
            channel.emit(Warned(f"A question went unanswered: {one_line(questions, 300)}"))
        elif method == "mcpServer/elicitation/request":
            channel.respond(rpc_id, {"action": "decline"})
            server = text_at(params, "serverName")
            channel.emit(Warned(f"The MCP server {server} asked for input, and was declined."))
        else:
            channel.reject(rpc_id)

    def on_resolved(self, rpc_id: object) -> None:
        for key in [key for key, asked_id in self._rpc_ids.items() if asked_id == rpc_id]:
            del self._rpc_ids[key]
            self._channel.approvals.withdraw(key)

    def _settle(
        self,
        key: str,
        rpc_id: RequestId,
        approval: Approval,
        item_id: str,
        decision: Decision,
        _reason: str | None,
    ) -> None:
        self._rpc_ids.pop(key, None)
        if decision is Decision.ALLOW:
            self._channel.respond(rpc_id, approval.yes)
            if item_id in self._running:
                self._approved_items.add(item_id)
            self.note_approval()
        else:
            self._channel.respond(rpc_id, approval.no)
            call = approval.call
            self._channel.emit(_denial(call.tool, call.command or call.detail))

    def _forget(self, item_id: str) -> ToolStarted | None:
        self._approved_items.discard(item_id)
        self._previews.pop(item_id, None)
        return self._running.pop(item_id, None)


def _denial(tool: str, detail: str) -> ToolDenied:
    """Under `read_only`, `edit` may be enough for a write, but Codex does not say whether it is."""
    return ToolDenied(tool, detail, None if tool in (SHELL, PATCH) else Access.ASK)
