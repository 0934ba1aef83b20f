"""A session's life: the handshake, then one prompt for each turn.

Updates count only while a prompt is out, and only those of our own session. Replayed history and
the words of an agent's own subagents thus never become output.
"""

import re
from enum import Enum, auto

from agentnave.adapters.providers.channels.acp.background import BackgroundTasks
from agentnave.adapters.providers.channels.acp.endings import STOP_REASONS
from agentnave.adapters.providers.channels.acp.errors import failure_of, status_of
from agentnave.adapters.providers.channels.acp.permissions import AcpPermissions
from agentnave.adapters.providers.channels.acp.sessions import (
    bad_option,
    choices_in,
    config_option,
    current_model,
    models_in,
    no_session,
)
from agentnave.adapters.providers.channels.acp.steps import CallFailed, GiveUp, RpcCall, Steps
from agentnave.adapters.providers.channels.json_lines import with_schema_instruction
from agentnave.adapters.providers.channels.json_rpc import INVALID_PARAMS
from agentnave.adapters.providers.common.arguments import as_plain_text
from agentnave.adapters.providers.common.endings import Endings, failure_of_ending
from agentnave.adapters.providers.common.wire import JsonObject, object_at, text_at, value_at
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.events import (
    Described,
    Failed,
    Said,
    SessionOpened,
    Spent,
    TurnEnded,
    VersionStated,
    Warned,
)
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.request import Request
from agentnave.domain.usage import FIGURES, Usage

PROTOCOL_VERSION = 1
# With no capability, an agent reads, writes and runs things itself, under its own rules.
HELLO: JsonObject = {
    "protocolVersion": PROTOCOL_VERSION,
    "clientCapabilities": {},
    "clientInfo": {"name": "agentnave", "version": "1"},
}

UNKNOWN_USAGE = Spent(Usage(), frozenset(FIGURES))

# After a cancel, a follow-up would find the turn's work forgotten, or no session at all.
_ERASES_A_CANCELLED_TURN = ("gemini-cli",)

_HELP = re.compile(r"^(Usage|Options):", re.MULTILINE | re.IGNORECASE)


class AcpStage(Enum):
    """How far the exchange for one prompt has come."""

    IDLE = auto()
    PREPARING = auto()
    PROMPTED = auto()


class AcpConversation(AcpPermissions):
    stop_reasons: Endings = STOP_REASONS
    hello: JsonObject = HELLO

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self.session_id = ""
        self.greeting: JsonObject = {}
        self.session: JsonObject = {}
        self.stage = AcpStage.IDLE
        self.interrupted = False
        self.unawaited = BackgroundTasks()
        """The agent ends these as it exits, so the launcher finds nothing left to name."""
        self._is_set_up = False
        self._model_was_active = False
        self._message_id: str | None = None

    def begin_turn(self, text: str, model: str | None = None) -> None:
        self.stage, self.interrupted = AcpStage.PREPARING, False
        self._advance(self._prepare(model), text, None)

    def interrupt(self) -> None:
        self.interrupted = self.stage is not AcpStage.IDLE
        if self.stage is AcpStage.PROMPTED:
            self._cancel()

    def cancel_before_stop(self) -> bool:
        # The agent may run its commands in a daemon, which is not one of this run's processes.
        name = text_at(self.greeting, "agentInfo", "name")
        if is_due := self.is_prompted and name not in _ERASES_A_CANCELLED_TURN:
            self.interrupt()
        return is_due

    @property
    def is_prompted(self) -> bool:
        return self.stage is AcpStage.PROMPTED

    def conclude(self, exit: Exit, stderr: str) -> None:
        # For a flag that it does not know, a CLI may print its help and little or nothing else.
        if not self.greeting and exit.code and _HELP.search(stderr):
            first_line = stderr.strip().partition("\n")[0]
            problem = f"The CLI rejected its arguments: {first_line}"
            self.emit(Failed(Failure(Reason.CLI_MISMATCH, problem)))
        else:
            super().conclude(exit, stderr)

    def takes_questions(self) -> bool:
        return self.stage is AcpStage.PROMPTED and not self.interrupted

    def give_up(self, failure: Failure) -> None:
        """Fails the running turn, and cancels it. It ends when the agent confirms that."""
        self.emit(Failed(failure))
        self._cancel()

    def _cancel(self) -> None:
        self.notify("session/cancel", {"sessionId": self.session_id})
        self.cancel_questions()

    # The handshake

    def _advance(self, steps: Steps, text: str, reply: JsonObject | CallFailed | None) -> None:
        if self.stage is not AcpStage.PREPARING:
            return
        try:
            if isinstance(reply, CallFailed):
                call = steps.throw(reply)
            else:
                call = next(steps) if reply is None else steps.send(reply)
        except StopIteration:
            self._prompt(text)
        except CallFailed as failed:
            self.end_turn(self.failure_in(failed.error))
        except GiveUp as given_up:
            self.end_turn(given_up.failure)
        else:
            self.call(
                call.method,
                call.params,
                lambda result: self._advance(steps, text, result),
                lambda error: self._advance(steps, text, CallFailed(error)),
            )

    def _prepare(self, model: str | None) -> Steps:
        if not self._is_set_up:
            self.greeting = yield RpcCall("initialize", self.hello)
            if version := self.stated_version():
                self.emit(VersionStated(version))
            if self.greeting.get("protocolVersion") != PROTOCOL_VERSION:
                problem = f"The agent does not speak version {PROTOCOL_VERSION} of the protocol."
                raise GiveUp(Failure(Reason.CLI_MISMATCH, problem))
            yield from self.open_session()
            yield from self.configure(model or self.request.option("model"))
            self._is_set_up = True
        elif model:
            yield from self.set_model(model)

    def stated_version(self) -> str:
        return text_at(self.greeting, "agentInfo", "version")

    def offers(self, ability: str) -> bool:
        stated = value_at(self.greeting, "agentCapabilities", "sessionCapabilities", ability)
        return stated not in (None, False)

    def session_params(self) -> JsonObject:
        return {"cwd": self.request.cwd, "mcpServers": []}

    def open_session(self) -> Steps:
        if self.request.session_id:
            yield from self.resume(self.request.session_id)
            return
        session = yield RpcCall("session/new", self.session_params())
        if not text_at(session, "sessionId"):
            raise GiveUp(Failure(Reason.CLI_MISMATCH, "The agent did not name its session."))
        self._adopt(text_at(session, "sessionId"), session)

    def resume(self, session_id: str) -> Steps:
        if self.offers("resume"):
            method = "session/resume"
        elif value_at(self.greeting, "agentCapabilities", "loadSession") is True:
            method = "session/load"
        else:
            raise GiveUp(no_session("This agent cannot resume a session."))
        try:
            session = yield RpcCall(method, {"sessionId": session_id, **self.session_params()})
        except CallFailed as failed:
            # Agents have no common way to say "unknown session", and some give no cause at all.
            failure = self.failure_in(failed.error)
            if failure.reason in (Reason.UNKNOWN, Reason.SESSION_NOT_FOUND):
                failure = no_session(f"The session could not be resumed here: {failure.message}")
            raise GiveUp(failure) from None
        self._adopt(text_at(session, "sessionId") or session_id, session)

    def _adopt(self, session_id: str, session: JsonObject) -> None:
        self.session_id, self.session = session_id, session
        self.emit(SessionOpened(session_id))
        if model := current_model(session):
            self.emit(Described(model=model))

    def configure(self, model: str | None) -> Steps:
        """Runs once, on a new and on a resumed session alike."""
        if model:
            yield from self.set_model(model)

    def set_model(self, model: str) -> Steps:
        """`model` is a value of the agent's option, or the real name behind one."""
        names = models_in(self.session)
        values = (value for value, name in names.items() if name == model)
        value = model if model in names else next(values, model)
        config_id = text_at(config_option(self.session, "model"), "id") or "model"
        yield from self.choose(config_id, value, "model")
        self.emit(Described(model=names.get(value, model)))

    def choose(self, config_id: str, value: str, option: str) -> Steps:
        """Set a session option. `option` is the caller's name for it."""
        params = {"sessionId": self.session_id, "configId": config_id, "value": value}
        try:
            result = yield RpcCall("session/set_config_option", params)
        except CallFailed as failed:
            if failed.error.get("code") != INVALID_PARAMS:
                raise
            raise GiveUp(bad_option(option, value)) from None
        # An agent may answer a value that it does not know by keeping the old one.
        before, now = config_option(self.session, config_id), config_option(result, config_id)
        if now and value not in (now.get("currentValue"), *choices_in(now), *choices_in(before)):
            raise GiveUp(bad_option(option, value))

    # The turn

    def prompt_params(self, text: str) -> JsonObject:
        return prompt_of(with_schema_instruction(text, self.request.options.output_schema))

    def _prompt(self, text: str) -> None:
        if self.interrupted:
            self.end_turn()
            return
        self.stage, self._model_was_active = AcpStage.PROMPTED, False
        params = {"sessionId": self.session_id, **self.prompt_params(text)}
        self.call("session/prompt", params, self.on_prompt_result, self.on_prompt_error)

    def on_prompt_result(self, result: JsonObject) -> None:
        stop_reason = text_at(result, "stopReason")
        # Some agents give up a turn in which a tool was refused; the denial is the verdict.
        gave_up = stop_reason == "cancelled" and self.was_denied
        self.end_turn(None if gave_up else self.failure_of_stop(stop_reason))

    def failure_of_stop(self, stop_reason: str) -> Failure | None:
        return failure_of_ending(stop_reason, self.stop_reasons, "stop reason")

    def on_prompt_error(self, error: JsonObject) -> None:
        self.end_turn(self.failure_in(error))

    def failure_in(self, error: JsonObject) -> Failure:
        return failure_of(error, status=status_of(error))

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        if self.stage is AcpStage.IDLE:
            return
        # An interrupt may surface as an error, but a failed handshake leaves nothing to go on with.
        if failure and not (self.interrupted and self.stage is AcpStage.PROMPTED):
            self.emit(Failed(failure))
        if not self.interrupted:
            for name in self.unawaited.names:
                self.emit(Warned(f"Still running when the turn ended: {name}"))
            self.unawaited = BackgroundTasks()
        self.cancel_questions()
        self.calls.clear()
        self.emit(TurnEnded(structured=structured, interrupted=self.interrupted))
        self.stage, self.interrupted, self.was_denied = AcpStage.IDLE, False, False
        self.close_message()

    def on_notification(self, method: str, params: JsonObject) -> None:
        if method == "session/update" and self.is_ours(params):
            update = object_at(params, "update")
            self.on_update(text_at(update, "sessionUpdate"), update)
        elif method == "$/cancel_request":
            self.on_request_cancelled(params.get("requestId"))

    def is_ours(self, params: JsonObject) -> bool:
        return self.stage is AcpStage.PROMPTED and params.get("sessionId") == self.session_id

    def on_update(self, kind: str, update: JsonObject) -> None:
        if kind == "agent_message_chunk":
            self.say(text_at(update, "content", "text"), text_at(update, "messageId"))
        elif kind in ("tool_call", "tool_call_update"):
            self.on_tool_update(update)
        else:
            return
        if self.interrupted and not self._model_was_active:
            self._cancel()  # the first may have overtaken its prompt, and found nothing to stop
        self._model_was_active = True

    def say(self, text: str, message_id: str = "") -> None:
        if text:
            self.emit(Said(text, continues=message_id == self._message_id))
            self._message_id = message_id

    def close_message(self) -> None:
        self._message_id = None


def prompt_of(text: str) -> JsonObject:
    return {"prompt": [{"type": "text", "text": as_plain_text(text)}]}
