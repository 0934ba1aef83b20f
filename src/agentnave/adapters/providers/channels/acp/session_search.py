"""Finding an agent's sessions with the protocol's `session/list`."""

from agentnave.adapters.providers.channels.acp.conversation import HELLO
from agentnave.adapters.providers.channels.acp.errors import error_message, failure_of
from agentnave.adapters.providers.channels.rpc_search import RpcClient, entries_in
from agentnave.adapters.providers.common.times import time_from
from agentnave.adapters.providers.common.wire import JsonObject, text_at, value_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.application.ports.session_search import CannotList, Launch, Search
from agentnave.domain.failure import Reason
from agentnave.domain.sessions import Session


def listed_sessions(spec: LaunchSpec, cwd: str, auth_method: str | None = None) -> Search:
    yield Launch(spec)
    agent = RpcClient(_refusal)
    greeting = yield from agent.call("initialize", HELLO)
    if value_at(greeting, "agentCapabilities", "sessionCapabilities", "list") in (None, False):
        raise CannotList("it does not offer ACP's session/list")
    if auth_method:
        yield from agent.call("authenticate", {"methodId": auth_method})
    # The protocol promises no order, so every page is needed.
    entries = yield from agent.entries("session/list", {"cwd": cwd}, "sessions")
    own = yield from entries_in(cwd, entries, "sessionId")
    return [
        Session(name, text_at(entry, "title"), time_from(value_at(entry, "updatedAt")))
        for name, entry in own.items()
    ]


def _refusal(error: JsonObject) -> CannotList:
    is_signed_out = failure_of(error).reason is Reason.NOT_SIGNED_IN
    return CannotList(error_message(error), needs_sign_in=is_signed_out)
