"""The turns of `agy`: a user line in; `init`, step updates and a `result` out.

The result's text joins all that the turn said, and its usage is the conversation's running total,
so the answer comes from the steps. Its status is often `SUCCESS` when the turn was cut short.
"""

from agentnave.adapters.providers.channels.json_lines import (
    JsonLinesConversation,
    with_schema_instruction,
)
from agentnave.adapters.providers.common.arguments import as_plain_text
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.meter import Meter
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    count_at,
    json_text,
    list_at,
    object_at,
    text_at,
)
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain import events as ev
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.request import Request
from agentnave.domain.usage import Usage

# Older versions report these on stderr alone.
_DENIED, _TIMED_OUT = b"auto-denied", b"[agy] print timeout after"
_PRINT_TIMEOUT = Failure(
    Reason.LIMIT_REACHED,
    "The CLI's print timeout ran out.",
    hint="Continue the session with a longer print_timeout in provider_options.",
)
_SUBJECT_KEYS = ("CommandLine", "AbsolutePath", "Path", "TargetFile")


class AntigravityConversation(JsonLinesConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request, *, enforces_schema: bool) -> None:
        super().__init__(launch_spec)
        self._schema_to_spell_out = None if enforces_schema else request.options.output_schema
        self._meter = Meter(resumed=request.session_id is not None)
        self._has_earlier_turns = request.session_id is not None
        self._model: str | None = None
        self._in_turn = False
        self._stderr_tail = b""
        self._reset_turn()

    def _reset_turn(self) -> None:
        self._stderr_marks: set[bytes] = set()
        self._started_calls: set[int | None] = set()
        self._text_step: int | None = None
        self._prompts = 0
        self._has_steps = False
        self._ends_with_answer = False

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self._reset_turn()
        self._in_turn = True
        content = with_schema_instruction(as_plain_text(text), self._schema_to_spell_out)
        self.send({"event": "user", "message": {"content": content}})

    def interrupt(self) -> None:
        """A control request would make the CLI exit; it is stopped and resumed instead."""

    def receive_stderr(self, chunk: bytes) -> None:
        text = self._stderr_tail + chunk
        self._stderr_marks.update(mark for mark in (_DENIED, _TIMED_OUT) if mark in text)
        self._stderr_tail = text[1 - len(_TIMED_OUT) :]

    def conclude(self, exit: Exit, stderr: str) -> None:
        if _TIMED_OUT.decode() in stderr:
            self.emit(ev.Failed(_PRINT_TIMEOUT))
        else:
            super().conclude(exit, stderr)

    def handle(self, message: JsonObject) -> None:
        match message.get("event"):
            case "init":
                self._model = text_at(message, "init", "model") or None
                self._describe(message)
            case "step_update" if self._in_turn:
                self._on_step(object_at(message, "step_update"))
            case "result" if self._in_turn:
                self._on_result(object_at(message, "result"))
            case _:
                pass

    def _describe(self, holder: JsonObject) -> None:
        if session_id := text_at(holder, "conversation_id"):
            self.emit(ev.SessionOpened(session_id))
        if self._model:
            self.emit(ev.Described(model=self._model))

    def _on_step(self, step: JsonObject) -> None:
        kind, index = step.get("step_type"), count_at(step, "step_index")
        self._has_steps = True
        if kind == "user_input":
            self._prompts += step.get("state") == "DONE"
        elif kind == "agent_response":
            if text := text_at(step, "text_delta"):
                self.emit(ev.Said(text, continues=index == self._text_step))
                self._text_step = index
            self._ends_with_answer = step.get("state") == "DONE" and index == self._text_step
        elif kind in ("tool", "subagent"):
            self._on_call(step, index)
        if step.get("state") != "ACTIVE":
            self._meter.add_request(_tokens(step))

    def _on_call(self, step: JsonObject, index: int | None) -> None:
        self._ends_with_answer = False
        tool = text_at(step, "tool_name") or text_at(step, "step_type")
        if "subagent_info" in step:
            self._meter.miss_request()
        call_id = "" if index is None else str(index)
        if index not in self._started_calls:
            self._started_calls.add(index)
            subjects = (text_at(step, "tool_info", "parameters", key) for key in _SUBJECT_KEYS)
            self.emit(ev.ToolStarted(tool, next(filter(None, subjects), ""), call_id))
        error = text_at(step, "tool_info", "error", "message")
        if error.startswith("tool call denied"):
            self.emit(ev.Warned(f"{tool}: {error}"))
        elif step.get("state") in ("DONE", "ERROR"):
            failed = bool(error) or step.get("state") == "ERROR"
            output = error or text_at(step, "tool_info", "output")
            self.emit(ev.ToolEnded(tool, call_id, failed, output=output))

    def _on_result(self, result: JsonObject) -> None:
        self._describe(result)
        if result.get("finished_reason") or not self._ends_with_answer:
            self._meter.miss_request()  # a step that was cut short reports no usage
        if result.get("conversation_id"):
            self.emit(self._meter.close_turn(_tokens(result), self._prompts))
        denied = [
            text_at(action, "display_name") or text_at(action, "action") or "unknown"
            for action in list_at(result, "denied_actions")
        ]
        if not denied and _DENIED in self._stderr_marks:
            denied = ["unknown"]
        for tool in denied:
            self.emit(ev.ToolDenied(tool))
        was_stopped = result.get("status") in ("CANCELED", "INTERRUPTED")
        was_stopped |= result.get("finished_reason") == "interrupted"
        if not was_stopped and (failure := self._failure(result, was_denied=bool(denied))):
            self.emit(ev.Failed(failure))
        structured = result.get("structured_output")
        structured = None if structured is None else json_text(structured)
        # With a schema the last message is the CLI's own rendering, with fields added.
        answer = structured or (None if self._has_steps else text_at(result, "response"))
        self.emit(ev.TurnEnded(answer, structured, was_stopped))
        self._in_turn, self._has_earlier_turns = False, True

    def _failure(self, result: JsonObject, *, was_denied: bool) -> Failure | None:
        status, error = text_at(result, "status"), text_at(result, "error")
        ending = result.get("finished_reason")
        if error and self._has_earlier_turns and self._ends_with_answer and not ending:
            self.emit(ev.Warned(f"The CLI answered, but repeated an earlier error: {error}"))
            return None
        failure = failure_from(error or f"The turn ended with status {status or 'unknown'}.")
        if failure.reason is not Reason.UNKNOWN:
            return failure
        if ending == "print_timeout" or _TIMED_OUT in self._stderr_marks or "timeout wait" in error:
            return _PRINT_TIMEOUT
        if status == "WAITING":
            return Failure(Reason.PERMISSION_DENIED, "The CLI is waiting for a person.")
        return None if was_denied or (status == "SUCCESS" and not error) else failure


def _tokens(holder: JsonObject) -> Usage:
    """Cache reads are counted outside the input, and thinking inside the output."""
    return Usage(
        input_tokens=count_at(holder, "usage", "input_tokens"),
        cached_input_tokens=count_at(holder, "usage", "cache_read_tokens"),
        output_tokens=count_at(holder, "usage", "output_tokens"),
    )
