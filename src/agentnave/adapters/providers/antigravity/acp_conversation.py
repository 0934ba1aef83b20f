"""The turns of `agy acp`, which serves the levels that need AgentNave's own decision.

It announces a call as running before it asks about it. So only a call's end shows that it never
asked, and every such call is then put to the same decision.
"""

import posixpath
import re
from dataclasses import replace
from functools import partial

from agentnave.adapters.providers.antigravity import access, tools
from agentnave.adapters.providers.antigravity.notices import LastWords
from agentnave.adapters.providers.channels.acp.conversation import AcpConversation, AcpStage
from agentnave.adapters.providers.channels.acp.sessions import (
    bad_option,
    config_option,
    require_listed,
)
from agentnave.adapters.providers.channels.acp.steps import CallFailed, GiveUp, RpcCall, Steps
from agentnave.adapters.providers.channels.acp.tool_call import ENDED, AcpToolCall
from agentnave.adapters.providers.channels.json_rpc import RequestId
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, object_at, text_at
from agentnave.adapters.shell_parser import with_parts
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import Failed, Warned
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.permissions import Decision, Grant, decide
from agentnave.domain.provider import is_older
from agentnave.domain.request import Request
from agentnave.domain.sandbox import is_within
from agentnave.domain.status import call_named
from agentnave.domain.tool_call import ToolCall, ToolKind

_RELEASE = re.compile(r"[1-9]\d*\.\d+\.\d+")
_QUESTION_PREFIX = "interaction_"


class AntigravityAcpConversation(AcpConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._grant = Grant.of(request)
        self._mode = ""
        self._is_confined = False
        self._last_words = LastWords()
        self._last_message_id = ""
        self._folders: dict[str, str] = {}
        """By call id, where a command runs if that is not `cwd`."""
        self._allowed_and_ended: set[str] = set()
        self._edits_to_judge: set[str] = set()
        self._held_ending: tuple[Failure | None, str | None] | None = None

    # The handshake

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self._last_words = LastWords()
        if self._is_confined and self._mode != access.ASKING_MODE:
            self.stage = AcpStage.PREPARING
            self.end_turn(access.wrong_mode(self._mode))
        else:
            super().begin_turn(text, model)

    def conclude(self, exit: Exit, stderr: str) -> None:
        # A version without `acp` prints its help and may exit with 0, or takes it for a prompt.
        is_signed_out = failure_from(stderr[-2000:]).reason is Reason.NOT_SIGNED_IN
        if not self.greeting and exit.code in (0, 2) and not is_signed_out:
            self.emit(Failed(access.TOO_OLD))
        self._judge_open_calls()
        super().conclude(exit, stderr)

    def session_params(self) -> JsonObject:
        meta = {"antigravity": {"systemPrompt": {"append": access.briefing(self._grant)}}}
        return {**super().session_params(), "_meta": meta}

    def open_session(self) -> Steps:
        version = self.stated_version()
        if not _RELEASE.match(version) or is_older(version, access.OLDEST_VERSION):
            needed = f'Access "{self.request.access}" needs agy {access.OLDEST_VERSION} or later'
            message = f"{needed}, and its version is {version[:40] or 'not stated'}."
            raise GiveUp(replace(access.TOO_OLD, message=message))
        yield from super().open_session()

    def resume(self, session_id: str) -> Steps:
        yield from require_listed(session_id, self.request.cwd)
        yield from super().resume(session_id)

    def configure(self, model: str | None) -> Steps:
        yield from super().configure(model)
        if effort := self.request.option("effort"):
            try:
                yield from self.choose("thought_level", effort, "effort")
            except CallFailed:
                raise GiveUp(bad_option("effort", effort)) from None
        # Left alone it may be in `auto`, or in the mode that the session last had.
        self._mode = text_at(self.session, "modes", "currentModeId")
        self._note_mode(self.session)
        params = {"sessionId": self.session_id, "configId": "mode", "value": access.ASKING_MODE}
        self._note_mode((yield RpcCall("session/set_config_option", params)))
        if self._mode != access.ASKING_MODE:
            raise GiveUp(access.wrong_mode(self._mode))
        self._is_confined = True

    def _note_mode(self, holder: JsonObject) -> None:
        if option := config_option(holder, "mode"):
            self._mode = text_at(option, "currentValue")

    def on_notification(self, method: str, params: JsonObject) -> None:
        if method == "session/update" and params.get("sessionId") == self.session_id:
            update = object_at(params, "update")
            if update.get("sessionUpdate") == "current_mode_update":
                self._mode = text_at(update, "currentModeId")
            self._note_mode(update)
            if self.stage is AcpStage.PROMPTED and self._mode != access.ASKING_MODE:
                self._abort(access.wrong_mode(self._mode))
        super().on_notification(method, params)

    # Tool calls

    def tool_name(self, update: JsonObject) -> str:
        return text_at(update, "name") or super().tool_name(update)

    def describe(self, call: AcpToolCall) -> ToolCall:
        kind = tools.kind_of(call)
        described = super().describe(call)
        # It reads its workspace unasked, so such a question comes from a rule of the user's.
        objects = kind is ToolKind.READ and call.asked and not self._leaves_cwd(call)
        command = described.command if kind is ToolKind.COMMAND else ""
        return replace(described, kind=kind, command=command, cli_objects=objects)

    def _leaves_cwd(self, call: AcpToolCall) -> bool:
        cwd = self.request.cwd
        paths = (posixpath.normpath(posixpath.join(cwd, path)) for path in call.paths)
        return any(not is_within(path, cwd) for path in paths)

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        return tools.was_refused(ending)

    def is_users_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        return call.allowed or not call.asked

    def exit_code_in(self, ending: JsonObject) -> int | None:
        return tools.exit_code_of(ending)

    def output_in(self, call: AcpToolCall, ending: JsonObject) -> str:
        return tools.output_of(ending).removeprefix("Command output:\n")

    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        call = object_at(params, "toolCall")
        if text_at(call, "toolCallId").startswith(_QUESTION_PREFIX):
            # Its options are the answers to a question, so to allow would be to pick one.
            self.respond(request_id, {"outcome": {"outcome": "cancelled"}})
            self.emit(Warned(f"The agent's question got no answer: {text_at(call, 'title')}"))
        else:
            super().on_request(request_id, method, {**params, "toolCall": self._translated(call)})

    def on_update(self, kind: str, update: JsonObject) -> None:
        # More news of an allowed call would look like a call that never asked.
        call_id = text_at(update, "toolCallId")
        is_late = call_id in self._allowed_and_ended and call_id not in self.calls
        if not (kind == "tool_call_update" and is_late):
            super().on_update(kind, update)

    def on_tool_update(self, update: JsonObject) -> None:
        update = self._translated(update)
        if text_at(update, "toolCallId") not in self.calls:
            self._last_words = LastWords()
        call = self._call_in(update)
        super().on_tool_update(update)
        if update.get("status") not in ENDED:
            return
        self._folders.pop(call.id, None)
        if call.allowed:
            self._allowed_and_ended.add(call.id)
        if tools.has_run(update):
            self._judge(call, has_run=True)
        elif not (call.asked or tools.never_began(update) or tools.kind_of(call) is ToolKind.EDIT):
            self._judge(call, has_run=False)

    def _translated(self, update: JsonObject) -> JsonObject:
        call_id, cwd = text_at(update, "toolCallId"), self.request.cwd
        folder = text_at(update, "rawInput", "Cwd")
        if folder and posixpath.normpath(posixpath.join(cwd, folder)) != cwd:
            self._folders[call_id] = folder
        tool = self.calls[call_id].name if call_id in self.calls else self.tool_name(update)
        return tools.in_common_terms(update, tool, self._folders.get(call_id, ""))

    # Whether the level held

    def _judge(self, call: AcpToolCall, *, has_run: bool) -> None:
        """Without `has_run`, the call was announced and nothing shows how far it got."""
        if call.allowed or (not call.asked and tools.writes_own_notes(call, self.session_id)):
            return
        described, name = self.describe(call), call_named(call.name, self.subject(call))
        settle = partial(self._on_judged, call.id, name, has_run)
        if call.asked:
            settle(Decision.DENY, None)
        elif described.kind is ToolKind.EDIT:
            # It is too late to ask, and `edit` covers the same paths as `ask`.
            is_asking = self._grant.access is Access.ASK
            grant = replace(self._grant, access=Access.EDIT) if is_asking else self._grant
            self._edits_to_judge.add(call.id)
            self.approvals.submit(f"unasked {call.id}", described, grant, settle)
        else:
            settle(decide(with_parts(described), self._grant), None)

    def _on_judged(
        self, call_id: str, name: str, has_run: bool, decision: Decision, _reason: str | None
    ) -> None:
        self._edits_to_judge.discard(call_id)
        if decision is not Decision.ALLOW:
            if has_run or not (self.interrupted or self.was_denied):
                self._abort(access.breach(self.request.access, name, is_sure=has_run))
            else:  # it may well have been waiting for its turn to ask
                self.emit(Warned(f"{name} was cut short before it asked. It may have begun."))
        if self._held_ending and not self._edits_to_judge:
            ending, self._held_ending = self._held_ending, None
            super().end_turn(*ending)

    def _judge_open_calls(self) -> None:
        for call in [call for call in self.calls.values() if not call.asked]:
            del self.calls[call.id]
            self._judge(call, has_run=False)
            if self.stage is AcpStage.IDLE:
                return

    def _abort(self, failure: Failure) -> None:
        """A failed turn that ends as interrupted has its CLI stopped at once."""
        if self.stage is AcpStage.IDLE:
            return
        self.give_up(failure)
        self.approvals.clear()
        self._edits_to_judge.clear()
        self._held_ending, self.interrupted = None, True
        super().end_turn()

    # The end

    def say(self, text: str, message_id: str = "") -> None:
        if text.strip() and message_id != self._last_message_id:
            self._last_words, self._last_message_id = LastWords(), message_id
        self._last_words.add(text)
        super().say(text, message_id)

    def failure_of_stop(self, stop_reason: str) -> Failure | None:
        return self._last_words.failure() or super().failure_of_stop(stop_reason)

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        self._judge_open_calls()
        self._folders.clear()
        self._allowed_and_ended.clear()
        if self._edits_to_judge:  # their links are still being resolved
            self._held_ending = (failure, structured)
        else:
            super().end_turn(failure, structured)
