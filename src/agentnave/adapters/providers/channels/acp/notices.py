"""For an agent that sends its own notices and errors as if the model had said them.

Each is one whole chunk with a label, such as `Error: …`, and the turn then ends well. The model
may write the same words, so such a chunk is held back until what follows shows whose it is.
"""

import re

from agentnave.adapters.providers.channels.acp.conversation import AcpConversation
from agentnave.adapters.providers.channels.acp.errors import retrying
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.wire import JsonObject, text_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.events import Warned
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.request import Request

_LABELLED = re.compile(r"(Info|Warning|Error): (?=\S)")
_RETRY = re.compile(r"Info: .{0,200}\bRetrying\.\.\.")
_HTTP_STATUS = re.compile(r"[45]\d\d ")
_MAY_BE_AN_ERROR = Warned("The answer looks like an error of the agent's own. Check output.")


class ConversationWithNotices(AcpConversation):
    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._held = ""
        self._is_in_mid_message = False
        self._retries = 0

    def labels_its_notices(self) -> bool:
        """Whether the agent is known to. If not, a label alone proves nothing."""
        return True

    def has_model_answered(self, result: JsonObject) -> bool:
        """Whether the prompt's reply proves that the turn's last words were the model's."""
        return False

    def failure_in_notice(self, text: str) -> Failure:
        return failure_from(text)

    def on_update(self, kind: str, update: JsonObject) -> None:
        if kind == "agent_message_chunk" and (text := text_at(update, "content", "text")):
            self._settle_held()
            if not text_at(update, "messageId") and self._takes_as_notice(text):
                update = {}
            else:
                self._is_in_mid_message = True
        elif kind.startswith("tool_call") and text_at(update, "toolCallId") not in self.calls:
            self._settle_held()
            self._is_in_mid_message = False
        super().on_update(kind, update)

    def _takes_as_notice(self, text: str) -> bool:
        if not (label := _LABELLED.match(text)):
            return False
        if _RETRY.fullmatch(text):
            self._retries += 1
            self.emit(retrying(failure_from(text), self._retries))
            self.close_message()
            self._is_in_mid_message = False
        elif self._is_in_mid_message and not self.labels_its_notices():
            return False
        elif self.calls and label[1] != "Error":
            self._report(text)  # the model is waiting for its tool
        else:
            self._held = text
        return True

    def _settle_held(self) -> None:
        """The turn goes on, so the chunk was no fatal error."""
        held, self._held = self._held, ""
        if held and self.labels_its_notices():
            self._report(held)
        elif held:
            self.say(held)
            self._is_in_mid_message = True

    def _report(self, notice: str) -> None:
        if not notice.startswith("Info"):
            self.emit(Warned(f"The agent says: {notice}"))

    def on_prompt_result(self, result: JsonObject) -> None:
        is_error = self._held.startswith("Error") and not self.has_model_answered(result)
        if is_error and result.get("stopReason") == "end_turn":
            cause = self._held.removeprefix("Error: ")
            failure = self.failure_in_notice(cause)
            is_recognised = failure.reason is not Reason.UNKNOWN or _HTTP_STATUS.match(cause)
            if is_recognised or self.labels_its_notices():
                self._held = ""
                self.end_turn(failure)
                return
            self.emit(_MAY_BE_AN_ERROR)
        super().on_prompt_result(result)

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        self._end_speech()
        super().end_turn(failure, structured)

    def conclude(self, exit: Exit, stderr: str) -> None:
        self._end_speech()
        super().conclude(exit, stderr)

    def _end_speech(self) -> None:
        # After an answer it is a notice. With no other answer it may be the model's whole reply.
        if self._is_in_mid_message and not self._held.startswith("Error"):
            self._settle_held()
        self.say(self._held)
        self._held, self._is_in_mid_message, self._retries = "", False, 0
