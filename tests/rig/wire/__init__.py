"""One module per model API. Each only translates, and none knows the script language."""

from typing import Protocol

from tests.rig.conversation import Answer, Failure, Json, Request
from tests.rig.wire import anthropic, chat, gemini, responses
from tests.rig.wire.payload import Payload


class Wire(Protocol):
    def serves(self, path: str) -> bool: ...
    def read(self, path: str, body: Json) -> Request: ...
    def answer(self, path: str, request: Request, answer: Answer) -> Payload: ...
    def error(self, failure: Failure) -> Json: ...


WIRES: tuple[Wire, ...] = (anthropic, responses, chat, gemini)
