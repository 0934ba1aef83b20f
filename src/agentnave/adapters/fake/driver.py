"""A driver with no protocol of its own: it sends controls by name, and receives domain events."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from agentnave.adapters.providers.channels.json_lines import JsonLinesConversation
from agentnave.adapters.providers.common.wire import JsonObject, encode_line, text_at
from agentnave.application.ports.driver import Probe
from agentnave.application.ports.launcher import Directory, FilePattern, LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.events import Event, Steered, TurnEnded
from agentnave.domain.provider import Abilities, Commands, Interrupt, OptionKind, Profile
from agentnave.domain.request import OptionValue, Request

_EVENT_TYPES: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}
_ABLE = Abilities(steer=True, interrupt=Interrupt.COMPLETE, switch_model=True)


@cache
def _codec(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_EVENT_TYPES[name])


def event_line(event: Event) -> bytes:
    name = type(event).__name__
    return encode_line({"event": name, "fields": _codec(name).dump_python(event, mode="json")})


def event_in(message: JsonObject) -> Event | None:
    """The event that `event_line` wrote. None for any other message."""
    try:
        return _codec(text_at(message, "event")).validate_python(message.get("fields"))
    except (KeyError, ValidationError):
        return None


class FakeConversation(JsonLinesConversation):
    def __init__(self, launch_spec: LaunchSpec) -> None:
        super().__init__(launch_spec)
        self._offered: set[str] = set()
        self._held_end: TurnEnded | None = None

    def handle(self, message: JsonObject) -> None:
        if (event := event_in(message)) is None:
            return
        if isinstance(event, TurnEnded):
            self._held_end = event
        else:
            self.emit(event)
        if isinstance(event, Steered):
            self._offered.discard(event.message_id)
        # The port promises that every offered message is accounted for before the turn ends.
        if self._held_end and not self._offered:
            self.emit(self._held_end)
            self._held_end = None

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self.send({"control": "begin_turn", "with": [text, model]})

    def steer(self, message_id: str, text: str) -> None:
        self._offered.add(message_id)
        self.send({"control": "steer", "with": [message_id, text]})

    def interrupt(self) -> None:
        self.send({"control": "interrupt", "with": []})

    def answer(self, request_id: str, allow: bool, reason: str | None) -> None:
        self.send({"control": "answer", "with": [request_id, allow, reason]})


class FakeDriver:
    def __init__(self, name: str = "fake", abilities: Abilities = _ABLE) -> None:
        self.profile = Profile(
            name=name,
            executable=name,
            options={"model": OptionKind.TEXT, "effort": OptionKind.TEXT},
            access=dict.fromkeys(Access, Commands.NEVER),
            abilities=abilities,
            sign_in=f"run `{name} login`",
        )

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        """Refuses nothing."""

    def open(self, request: Request) -> FakeConversation:
        settings = [request.session_id, request.option("model"), request.access]
        return FakeConversation(LaunchSpec(args=(json.dumps(settings),)))

    def probes(self) -> Sequence[Probe]:
        return ()

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        return None
