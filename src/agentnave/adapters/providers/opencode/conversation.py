"""opencode's turns, from its ACP channel and the reports of the plugin."""

from dataclasses import replace

from agentnave.adapters.providers.channels.acp.conversation import (
    UNKNOWN_USAGE,
    AcpConversation,
    AcpStage,
)
from agentnave.adapters.providers.channels.acp.errors import error_message, failure_of, retrying
from agentnave.adapters.providers.channels.acp.sessions import (
    choices_in,
    config_option,
    require_listed,
)
from agentnave.adapters.providers.channels.acp.steps import GiveUp, Steps
from agentnave.adapters.providers.channels.acp.tool_call import (
    ENDED,
    AcpToolCall,
    error_of,
    text_of,
)
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    list_at,
    text_at,
)
from agentnave.adapters.providers.opencode import endings
from agentnave.adapters.providers.opencode.launch import agent_for
from agentnave.adapters.providers.opencode.reports import (
    REJECTION,
    RULE_DENIAL,
    as_written,
    bare_output,
    call_ended,
    call_started,
    spent_in,
    was_removed,
)
from agentnave.application.ports.launcher import (
    LaunchSpec,
)
from agentnave.domain.access import Access
from agentnave.domain.events import Described, Event, ToolDenied, TurnEnded, Warned
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths

_REPORT = "_agentnave/"
_DENIALS = (RULE_DENIAL, REJECTION)
_SERVICE_FAILURE = "OpenCode service failure"
_PLUGIN_HINT = "opencode gives no cause. Ask the user whether a plugin of theirs rejects prompts."
_NO_PLUGIN = "opencode ran without plugins, so an answer that was cut off would go unnoticed."


class OpenCodeConversation(AcpConversation):
    """Text, endings and usage come from the plugin.

    The channel passes a summary off as an answer, calls a cut reply whole, and counts only the
    last request. Its updates also run behind the plugin's reports.
    """

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._has_plugin = False
        self._api_error: JsonObject = {}
        self._last_reply: JsonObject = {}
        self._stopped_for: Failure | None = None
        """Why the driver or the plugin has stopped the turn."""
        self._has_answered = False
        """The model has finished, and opencode only compacts the session."""
        self._edited_paths: dict[str, list[str]] = {}
        """By call id, from the plugin. The channel leaves out where a patch moves a file to."""

    def resume(self, session_id: str) -> Steps:
        # It would resume a session from anywhere, and then work in the session's old directory.
        yield from require_listed(session_id, self.request.cwd)
        yield from super().resume(session_id)

    def configure(self, model: str | None) -> Steps:
        if config_option(self.session, "model").get("options") == []:
            raise GiveUp(Failure(Reason.NOT_SIGNED_IN, "opencode has no provider to call."))
        access = self.request.access
        agent = agent_for(access) if access in CONFINED else self.request.option("agent")
        if not agent and self.request.session_id:
            # It remembers the session's last agent. The user's default comes first in the list.
            agent = next(iter(choices_in(config_option(self.session, "mode"))), None)
        if agent:
            yield from self.choose("mode", agent, "agent")
        yield from super().configure(model)

    def tool_name(self, update: JsonObject) -> str:
        kind = text_at(update, "kind")
        return "bash" if kind == "execute" else text_at(update, "title") or kind

    def subject(self, call: AcpToolCall) -> str:
        return as_written(super().subject(call), self.request.access)

    def describe(self, call: AcpToolCall) -> ToolCall:
        described = super().describe(call)
        if described.kind is not ToolKind.EDIT:
            detail = as_written(described.detail, self.request.access)
            return replace(described, detail=detail, cli_objects=not described.command)
        # Our agent's rules make it ask about every edit, as they do about every command.
        paths = self._edited_paths.get(call.id, [])
        detail = "\n".join(paths) or described.detail
        return ToolCall(call.name, ToolKind.EDIT, detail, spelt_paths(paths), preview=call.preview)

    def exit_code_in(self, ending: JsonObject) -> int | None:
        return count_at(ending, "rawOutput", "metadata", "exit")

    def output_in(self, call: AcpToolCall, ending: JsonObject) -> str:
        return bare_output(text_of(ending))

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        # Where it can, it hands the call to a stand-in tool, which completes.
        text = text_of(ending) if ending.get("title") == "Invalid Tool" else error_of(ending)
        return text.startswith(_DENIALS) or was_removed(call.name, text, self.request.access)

    def is_users_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        # A level removes the tools that it forbids, so a rule that stops a call is the user's.
        return error_of(ending).startswith(RULE_DENIAL)

    def on_tool_update(self, update: JsonObject) -> None:
        super().on_tool_update(update)
        if update.get("status") in ENDED:
            self._edited_paths.pop(text_at(update, "toolCallId"), None)

    def on_update(self, kind: str, update: JsonObject) -> None:
        # An empty chunk still shows that the model is at work.
        is_known = self._has_plugin and kind == "agent_message_chunk"
        super().on_update(kind, {} if is_known else update)

    def on_notification(self, method: str, params: JsonObject) -> None:
        if not method.startswith(_REPORT):
            super().on_notification(method, params)
        elif self.stage is AcpStage.PROMPTED:
            self._has_plugin = True
            self._on_report(method.removeprefix(_REPORT), params)

    def _on_report(self, kind: str, report: JsonObject) -> None:
        """These count for a subagent too."""
        match kind:
            case "step":
                self.emit(spent_in(report, is_ours=self.is_ours(report)))
            case "tool":
                self._emit_all(call_started(report | {"isOurs": False}, self.request.access))
            case "tool_end":
                self._emit_all(call_ended(report, self.request.access))
            case "edit":
                paths = [text_at(path) for path in list_at(report, "paths")]
                self._edited_paths[text_at(report, "toolCallId")] = paths
            case "denied":
                tool = text_at(report, "tool") or "tool"
                self.emit(ToolDenied(tool, text_at(report, "detail"), Access.FULL))
            case "retry":
                cause = failure_from(text_at(report, "text"))
                self.emit(retrying(cause, count_at(report, "attempt")))
                if failure := endings.failure_of_long_wait(report):
                    self._stopped_for = failure
                    self.notify("session/cancel", {"sessionId": self.session_id})
            case _ if self.is_ours(report):
                self._on_own_report(kind, report)
            case _:
                pass

    def _on_own_report(self, kind: str, report: JsonObject) -> None:
        match kind:
            case "text":
                self.say(text_at(report, "text"), text_at(report, "partId"))
            case "reply" if not self._stopped_for:
                self._last_reply, self._api_error, self._has_answered = report, {}, False
                self._emit_all(endings.answers_in(report))
            case "answered_before_summary":
                self._has_answered = True
            case "gave_up":
                self._stopped_for = endings.failure_of_giving_up(report, self._last_reply)
            case "error":
                self._api_error = report
            case "key" if text_at(report, "in"):
                source = f"{text_at(report, 'of')} ({text_at(report, 'in')})"
                self.emit(Described(auth_source=source))
            case _:
                pass

    def on_prompt_result(self, result: JsonObject) -> None:
        if result.get("stopReason") == "end_turn" and not (self.interrupted or self._stopped_for):
            if not self._has_plugin:
                self.emit(Warned(_NO_PLUGIN))
            elif self._api_error:  # some failed turns end like any other
                self.end_turn(endings.failure_of_error(self._api_error))
                return
            else:
                self._emit_all(endings.end_of(self._last_reply))
        super().on_prompt_result(result)

    def failure_in(self, error: JsonObject) -> Failure:
        if name := text_at(error, "data", "errorName"):
            told = {**self._api_error, "name": name, "text": error_message(error)}
            return endings.failure_of_error(told)
        failure = failure_of(error, status=count_at(self._api_error, "status"))
        is_unexplained = failure.message.endswith(_SERVICE_FAILURE) and not self._last_reply
        if is_unexplained and self.stage is AcpStage.PROMPTED:
            return replace(failure, hint=_PLUGIN_HINT)
        return failure

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        if (self.interrupted or self._stopped_for) and self.stage is AcpStage.PROMPTED:
            self.emit(UNKNOWN_USAGE)  # it never reports the request that was cut short
        failure = self._stopped_for or failure
        if failure and self._has_answered and not self.interrupted:
            self.emit(endings.summary_failed(failure))
            failure = None
        super().end_turn(failure, structured)
        self._api_error, self._last_reply = {}, {}
        self._stopped_for, self._has_answered = None, False
        self._edited_paths.clear()

    def emit(self, event: Event) -> None:
        # Every answer has been held by now, so a message that is still open is narration.
        if isinstance(event, TurnEnded) and self._has_plugin:
            event = replace(event, answer="")
        super().emit(event)

    def _emit_all(self, events: list[Event]) -> None:
        for event in events:
            self.emit(event)
