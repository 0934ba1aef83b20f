"""A handshake written as straight-line code: a generator yields calls and is sent their results."""

from collections.abc import Generator
from dataclasses import dataclass

from agentnave.adapters.providers.common.wire import JsonObject
from agentnave.domain.failure import Failure


@dataclass(frozen=True, slots=True)
class RpcCall:
    method: str
    params: JsonObject


Steps = Generator[RpcCall, JsonObject, None]


class CallFailed(Exception):
    """Thrown into the steps when the agent answers a call with an error."""

    def __init__(self, error: JsonObject) -> None:
        super().__init__()
        self.error = error


class GiveUp(Exception):
    """Raised by the steps to fail the turn before its prompt is sent."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure
