"""Claude Code's turns: what a `result` means, and when the CLI really has no work in hand."""

from typing import ClassVar

from agentnave.adapters.providers.error_text import failure_from
from agentnave.adapters.providers.stream_json import StreamJsonConversation, error_text
from agentnave.adapters.providers.wire import JsonObject, amount_at, count_at, text_at
from agentnave.domain.events import Spent
from agentnave.domain.usage import Usage


class ClaudeConversation(StreamJsonConversation):
    user_line_fields: ClassVar[JsonObject] = {"client_composed": True}

    def permission(self, allow: bool, tool_input: JsonObject, reason: str) -> JsonObject:
        return {"behavior": "allow"} if allow else {"behavior": "deny", "message": reason}

    def is_denial(self, outcome: JsonObject, message: JsonObject) -> bool:
        return False

    def on_result(self, result: JsonObject) -> None:
        self.emit(
            Spent(
                Usage(
                    count_at(result, "num_turns"),
                    None if self.request.session_id else amount_at(result, "total_cost_usd"),
                    count_at(result, "usage", "input_tokens"),
                    count_at(result, "usage", "cache_read_input_tokens"),
                    count_at(result, "usage", "output_tokens"),
                )
            )
        )
        if self.interrupting:
            self.end_turn(None)
        elif result.get("is_error"):
            self.fail(failure_from(error_text(result), status=count_at(result, "api_error_status")))
        else:
            self.end_turn(text_at(result, "result"))
