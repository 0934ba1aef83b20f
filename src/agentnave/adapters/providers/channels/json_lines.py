"""The plumbing of every channel: one JSON object a line, in both directions."""

from abc import ABC, abstractmethod

from agentnave.adapters.providers.channels.approvals import Approvals
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.sandbox import failure_to_arrive
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    encode_line,
    json_text,
    parse_object,
)
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.events import Event, Failed, Steer, Steered, ToolEnded
from agentnave.domain.failure import Exit, Reason
from agentnave.domain.request import JsonSchema


class JsonLinesConversation(ABC):
    def __init__(self, launch_spec: LaunchSpec) -> None:
        self.launch_spec = launch_spec
        self.approvals = Approvals(self.emit)
        self._events: list[Event] = []
        self._input: list[bytes] = []

    @abstractmethod
    def handle(self, message: JsonObject) -> None: ...

    def emit(self, event: Event) -> None:
        self._events.append(event)
        if self.launch_spec.sandbox and isinstance(event, ToolEnded):
            self._events += filter(None, [failure_to_arrive(event)])

    def send(self, message: JsonObject) -> None:
        self._input.append(encode_line(message))

    def receive(self, line: bytes) -> None:
        if (message := parse_object(line)) is not None:
            self.handle(message)

    def receive_stderr(self, chunk: bytes) -> None:  # noqa: B027
        """Most CLIs say nothing there that matters before they exit."""

    @property
    def path_to_resolve(self) -> str | None:
        return self.approvals.path_to_resolve

    def on_path_resolved(self, real_path: str | None) -> None:
        self.approvals.on_path_resolved(real_path)

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        self.approvals.answer(request_id, allow, reason)

    def steer(self, message_id: str, text: str) -> None:
        self.emit(Steered(message_id, Steer.REFUSED))

    def cancel_before_stop(self) -> bool:
        return False

    def conclude(self, exit: Exit, stderr: str) -> None:
        if exit.signal is None and stderr.strip():
            failure = failure_from(stderr.strip()[-2000:])
            if failure.reason is not Reason.UNKNOWN:
                self.emit(Failed(failure))

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def take_passes(self) -> list[str]:
        return self.approvals.take_passes()

    def take_input(self) -> bytes:
        data = b"".join(self._input)
        self._input.clear()
        return data


def with_schema_instruction(text: str, schema: JsonSchema | None) -> str:
    """Adds the schema to the prompt, for a CLI that cannot enforce this schema by itself."""
    if schema is None:
        return text
    return (
        f"{text}\n\nYour final message must be one JSON value and nothing else. "
        f"It must conform to this JSON Schema:\n{json_text(schema)}"
    )
