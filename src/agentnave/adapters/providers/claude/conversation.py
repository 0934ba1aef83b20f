"""Claude Code's turns. One of ours can span several of its `result` lines.

The CLI goes on by itself to a message that came too late to join a turn, and to the report of a
background task. A turn ends only when neither is outstanding.
"""

from typing import ClassVar
from uuid import NAMESPACE_OID, uuid5

from agentnave.adapters.providers.channels.json_lines import with_schema_instruction
from agentnave.adapters.providers.channels.stream_json.calls import ToolUse
from agentnave.adapters.providers.channels.stream_json.conversation import StreamJsonConversation
from agentnave.adapters.providers.channels.stream_json.lines import content_text
from agentnave.adapters.providers.claude.endings import INTERRUPTED, NO_LABEL
from agentnave.adapters.providers.claude.permissions import (
    USERS_DENIAL,
    PermissionRequests,
    is_worded_as_denial,
)
from agentnave.adapters.providers.claude.reply import ClaudeReply
from agentnave.adapters.providers.claude.results import ResultReader, code_and_output_in, retry_in
from agentnave.adapters.providers.claude.tally import Tally
from agentnave.adapters.providers.common.arguments import as_plain_text
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    list_at,
    object_at,
    text_at,
    value_at,
)
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain import events as ev
from agentnave.domain.provider import is_older
from agentnave.domain.request import Request
from agentnave.domain.usage import TOKEN_FIGURES, Usage

_NOTES_EVERY_CUT_FROM = "2.1.358"
_NO_OUTPUT = "(Bash completed with no output)"


class ClaudeConversation(StreamJsonConversation):
    # Keeps a leading `/` from running a command, and `@file` from pulling the file in.
    user_line_fields: ClassVar[JsonObject] = {"client_composed": True}
    interrupt_fields: ClassVar[JsonObject] = {"cancel_queued": True}
    users_denial = USERS_DENIAL

    def __init__(self, launch_spec: LaunchSpec, request: Request, *, enforces_schema: bool) -> None:
        super().__init__(launch_spec, request)
        self._schema_to_spell_out = None if enforces_schema else request.options.output_schema
        self._results = ResultReader(resumed=request.session_id is not None)
        self._reply = ClaudeReply(self.emit)
        self._tally = Tally()
        self._permissions = PermissionRequests(self)
        self._init: JsonObject = {}
        self._is_old = False
        self._early_steers: dict[str, str] = {}
        self._queued_prompt: str | None = None
        self._queued_steers: dict[str, ev.Steer | None] = {}
        """The messages that the CLI has not started on, and what was reported of each."""
        self._tasks: dict[str, str] = {}
        self._reports_idle = False
        self._had_tasks = False
        self._last_answer: str | None = None
        """Held until the CLI is idle: a task that ended during it still gets a turn."""
        self._structured: str | None = None

    def send_prompt(self, text: str) -> None:
        text = with_schema_instruction(text, self._schema_to_spell_out)
        self._structured = self._last_answer = None
        self._had_tasks = bool(self._tasks)
        if self._tracks_messages:
            # The id tells this prompt's result from a task's. The CLI skips an id it has seen.
            seed = text_at(self._init, "uuid") + text_at(self._init, "session_id")
            self._queued_prompt = str(uuid5(NAMESPACE_OID, seed))
            self.send_text(text, uuid=self._queued_prompt)
        else:
            self.send_text(text)

    def send_text(self, text: str, **fields: str) -> None:
        # Old versions ignore `client_composed`, and would run the command.
        is_command = text.lstrip("\ufeff").lstrip().startswith("/")
        super().send_text(as_plain_text(text) if is_command else text, **fields)

    def steer(self, message_id: str, text: str) -> None:
        is_open = self.in_turn and not (self.interrupting or self.is_preparing)
        if is_open and not self._init:
            self._early_steers[message_id] = text
        elif is_open and self._tracks_messages:
            self._queued_steers[message_id] = None
            self.send_text(text, uuid=message_id)
        else:
            super().steer(message_id, text)

    def interrupt(self) -> None:
        was_waiting = self._had_tasks and not (self.working or self._has_queued)
        super().interrupt()
        self._permissions.end_turn()
        for task_id in self._tasks:
            self.control("stop_task", task_id=task_id)
        self._tasks = {}
        if was_waiting:  # so the answer is whole, and must not be lost
            self.end_turn(ev.TurnEnded(self._last_answer or "", self._structured))

    def end_turn(self, end: ev.TurnEnded) -> None:
        for message_id in self._early_steers:
            self.emit(ev.Steered(message_id, ev.Steer.REFUSED))
        self._early_steers.clear()
        self._last_answer, self._had_tasks = None, False
        super().end_turn(end)
        self._permissions.end_turn()

    def on_init(self, init: JsonObject) -> None:
        self._init = init
        if version := text_at(init, "claude_code_version"):
            self.emit(ev.VersionStated(version))
            self._is_old = is_older(version, _NOTES_EVERY_CUT_FROM)
        super().on_init(init)
        if (source := text_at(init, "apiKeySource")) not in ("", "none"):
            self.emit(ev.Described(auth_source=source))
        agent, known_agents = self.request.option("agent"), list_at(init, "agents")
        if agent and known_agents and not any(str(name).endswith(agent) for name in known_agents):
            self.emit(ev.Warned(f"The CLI has no agent {agent}, and used its default one."))
        if self._last_answer is not None:
            self.emit(ev.AwaitingBackground(self._last_answer, "a task's report"))
            self._last_answer = None
        early, self._early_steers = self._early_steers, {}
        for message_id, text in early.items():
            self.steer(message_id, text)

    def on_assistant(self, message: JsonObject, body: JsonObject) -> None:
        if not (message.get("error") or message.get("is_api_error_message")):
            if "usage" in body and (so_far := self._tally.on_reply(message, body)):
                self.emit(so_far)
            super().on_assistant(message, body)
        elif not message.get("parent_tool_use_id"):
            self._results.note_api_error(text_at(message, "error"))

    def on_text(self, text: str, message: JsonObject, body: JsonObject) -> None:
        # A message that comes with its stop reason is the unstreamed repeat of a broken stream.
        repeats = bool(message.get("supersedes") or body.get("stop_reason"))
        self._reply.add(text, text_at(body, "id"), may_be_the_rest=self._is_old and not repeats)
        if message.get("aborted"):
            self._reply.expect_a_repeat()

    def on_own_tool_use(self) -> None:
        self._reply.on_tool_use()

    def on_own_text_as_user(self, message: JsonObject) -> None:
        text = content_text(object_at(message, "message"))
        if message.get("isReplay"):
            self._permissions.hooks.on_output(text)
        elif message.get("isSynthetic"):
            self._reply.on_note(text)

    def on_call(self, call: ToolUse) -> None:
        super().on_call(call)
        if self._queued_steers:
            self._report_steers()

    def on_request(self, request_id: str, asked: JsonObject) -> None:
        if asked.get("subtype") != "can_use_tool":
            self.reject(request_id)
            return
        self._permissions.on_request(request_id, asked, self._init)

    def on_response(self, response: JsonObject) -> None:
        self._permissions.on_response(response)
        super().on_response(response)

    def withdraw(self, request_id: str) -> None:
        self._permissions.hooks.withdraw(request_id)
        super().withdraw(request_id)

    def read_command(self, call: ToolUse, outcome: JsonObject, text: str) -> tuple[int | None, str]:
        if outcome.get("is_error"):
            return code_and_output_in(text)
        return None, "" if text == _NO_OUTPUT else text

    def is_denial(self, outcome: JsonObject, message: JsonObject) -> bool:
        if not outcome.get("is_error"):
            return False
        for note in list_at(message, "tool_result_meta"):
            if text_at(note, "id") == outcome.get("tool_use_id") and text_at(note, "refused_by"):
                return True
        return is_worded_as_denial(content_text(outcome))

    def on_other(self, kind: object, message: JsonObject) -> None:
        if kind == "system":
            self._on_system(message)
        elif kind == "command_lifecycle":
            self._on_lifecycle(text_at(message, "command_uuid"), text_at(message, "state"))
        elif kind == "stream_event":
            if so_far := self._tally.on_stream_event(message):
                self.emit(so_far)
        elif kind == "rate_limit_event":
            self._results.note_limit(object_at(message, "rate_limit_info"))

    def on_result(self, result: JsonObject) -> None:
        self.emit(self._results.spent(result))
        self._tally = Tally()
        reply, self._reply = self._reply, ClaudeReply(self.emit)
        failure = self._results.failure(result) or reply.failure
        answer = reply.whole(text_at(result, "result"))
        if not self.in_turn or (self._queued_prompt and "origin" in result):
            return
        self._queued_prompt = None
        ending = text_at(result, "terminal_reason")
        if ending == "aborted_streaming":
            self.emit(ev.Spent(Usage(), TOKEN_FIGURES | {"total_cost_usd"}))
        if result.get("structured_output") is not None:
            self._structured = json_text(result["structured_output"])
        is_labelled = ending and text_at(result, "stop_reason")
        if failure and "origin" in result and count_at(result, "num_turns") == 0:
            self.emit(ev.Warned(f"A background task's report was not read: {failure.message}"))
            failure, answer = None, ""
        elif not (failure or is_labelled) and "claude_code_version" in self._init:
            self.emit(ev.Warned(NO_LABEL))
        if ending in INTERRUPTED:
            self.end_turn(ev.TurnEnded(interrupted=True))
        elif self._queued_steers:
            self._report_steers()
            self._structured = None
            if failure:
                self.emit(ev.Warned(f"An earlier turn failed: {failure.message}"))
            self.emit(ev.Answered("" if failure else answer))
        elif failure:
            self.fail(failure)
        else:
            self._on_answer(answer)

    @property
    def _tracks_messages(self) -> bool:
        return "msg_lifecycle_v1" in list_at(self._init, "capabilities")

    @property
    def _has_queued(self) -> bool:
        return bool(self._queued_prompt or self._queued_steers)

    def _on_answer(self, answer: str) -> None:
        if self._tasks and not self.interrupting:
            self.emit(ev.AwaitingBackground(answer, ", ".join(self._tasks.values())))
        elif self._had_tasks and self._reports_idle and not self.interrupting:
            self._last_answer = answer
        else:
            self.end_turn(ev.TurnEnded(answer, self._structured))

    def _on_system(self, message: JsonObject) -> None:
        match message.get("subtype"):
            case "api_retry":
                self.emit(event := retry_in(message))
                if isinstance(event, ev.Failed):
                    self.interrupt()
            case "permission_denied":
                call_id, tool = text_at(message, "tool_use_id"), text_at(message, "tool_name")
                self.deny(call_id, tool, text_at(message, "message"))
            case "model_fallback" | "model_refusal_fallback":
                self._reply.expect_a_repeat()
                model = text_at(message, "fallback_model") or "another model"
                self.emit(ev.Warned(f"The CLI fell back to {model}."))
            case "background_tasks_changed":
                self._tasks = {
                    text_at(task, "task_id"): text_at(task, "description")
                    for task in list_at(message, "tasks")
                    if not value_at(task, "ambient")
                }
                self._had_tasks |= bool(self._tasks) and self.in_turn
            case "session_state_changed":
                self._reports_idle = True
                is_done = message.get("state") == "idle" and not self._has_queued
                if is_done and self._last_answer is not None:
                    self.end_turn(ev.TurnEnded(self._last_answer, self._structured))
            case _:
                pass

    def _on_lifecycle(self, message_id: str, state: str) -> None:
        if state == "queued":
            self._report_steers()
            return
        if message_id == self._queued_prompt:
            self._queued_prompt = None
        elif message_id in self._queued_steers:
            if state == "started" and not self.working:
                self._report_steers()
            del self._queued_steers[message_id]
            outcome = ev.Steer.SEEN if state in ("started", "completed") else ev.Steer.REFUSED
            self.emit(ev.Steered(message_id, outcome))
        else:
            return
        if state == "cancelled" and not (self.working or self._has_queued):
            self.end_turn(ev.TurnEnded(interrupted=True))

    def _report_steers(self) -> None:
        """A message joins with a tool's outcome. While the model writes, that is still open."""
        if self.working and not self.open_calls:
            return
        outcome = ev.Steer.JOINS if self.working else ev.Steer.FOLLOWS
        for message_id, reported in self._queued_steers.items():
            if reported is not outcome:
                self._queued_steers[message_id] = outcome
                self.emit(ev.Steered(message_id, outcome))
