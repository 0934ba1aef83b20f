"""Asking an agent about itself, with no model turn."""

from collections.abc import Callable, Iterable, Sequence

from agentnave.adapters.providers.channels.acp.conversation import HELLO
from agentnave.adapters.providers.channels.acp.errors import failure_of
from agentnave.adapters.providers.channels.acp.steps import RpcCall
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    encode_line,
    list_at,
    object_at,
    parse_objects,
    text_at,
)
from agentnave.application.ports.driver import Probe
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.failure import Reason
from agentnave.domain.provider import ModelInfo, ProbeResult


def handshake_probe(
    spec: LaunchSpec,
    read: Callable[[Sequence[JsonObject]], ProbeResult],
    *more: RpcCall,
    sign_in_dialog: str | None = None,
) -> Probe:
    """`read` gets the whole reply to `initialize` and to each further call; `{}` if none came.

    `sign_in_dialog` is what an agent prints when it waits for a person in place of replying.
    """
    calls = dict(enumerate((RpcCall("initialize", HELLO), *more), start=1))

    def replies(stdout: str) -> list[JsonObject]:
        heard = [message for message in parse_objects(stdout) if "method" not in message]
        return [next((m for m in heard if m.get("id") == number), JsonObject()) for number in calls]

    def is_stuck(stdout: str) -> bool:
        return sign_in_dialog is not None and sign_in_dialog in stdout

    return Probe(
        spec,
        lambda out: (
            ProbeResult(signed_in=False) if is_stuck(out.stdout) else read(replies(out.stdout))
        ),
        stdin=b"".join(
            encode_line({"jsonrpc": "2.0", "id": n, "method": call.method, "params": call.params})
            for n, call in calls.items()
        ),
        is_complete=lambda stdout: is_stuck(stdout) or all(replies(stdout)),
    )


def available_models(session: JsonObject, field: str = "modelId") -> Iterable[str]:
    return (text_at(model, field) for model in list_at(session, "models", "availableModels"))


def session_probe(
    spec: LaunchSpec,
    *,
    models_of: Callable[[JsonObject], Iterable[str]] = available_models,
    sign_in_dialog: str | None = None,
) -> Probe:
    """For an agent that opens a session only if it is signed in, and then lists its models."""

    def read(replies: Sequence[JsonObject]) -> ProbeResult:
        greeting, session = replies
        models = models_of(object_at(session, "result"))
        refused = failure_of(object_at(session, "error")).reason is Reason.NOT_SIGNED_IN
        return ProbeResult(
            version=text_at(greeting, "result", "agentInfo", "version") or None,
            signed_in=True if "result" in session else False if refused else None,
            models=tuple(ModelInfo(name) for name in models if name),
        )

    new_session = RpcCall("session/new", {"cwd": ".", "mcpServers": []})
    return handshake_probe(spec, read, new_session, sign_in_dialog=sign_in_dialog)
