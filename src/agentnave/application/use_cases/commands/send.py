"""Talking to an agent: steering, queueing, interrupting and following up."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from agentnave.application.ports.clock import Clock, move_on_after
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.run import Run, wait_until
from agentnave.application.use_cases.commands.start import Starter
from agentnave.domain.access import Access
from agentnave.domain.budget import Budget
from agentnave.domain.errors import DialogOpen, InvalidRequest, RequestError
from agentnave.domain.evidence import Verification
from agentnave.domain.inbox import Delivery, Message
from agentnave.domain.quoting import with_failed_check
from agentnave.domain.record import RunRecord
from agentnave.domain.request import JsonSchema
from agentnave.domain.turn import TurnState, TurnTrigger
from agentnave.domain.validation import check_options, check_prompt

# A CLI that holds a message, but has not said by then whether it joins the turn, has queued it.
STEER_SECONDS = 5
INTERRUPT_SECONDS = 30
_FIX_IT = "Find the cause of this failure, and fix it."


@dataclass(frozen=True, slots=True)
class Sent:
    invocation_id: str
    """The run that has the message. It is a new one if the delivery is `resumed`."""
    delivery: Delivery


class Messenger:
    def __init__(self, finder: RunFinder, starter: Starter, clock: Clock) -> None:
        self._finder = finder
        self._starter = starter
        self._clock = clock

    async def send(
        self,
        invocation_id: str,
        message: str | None = None,
        *,
        interrupt: bool = False,
        model: str | None = None,
        access: Access | None = None,
        output_schema: JsonSchema | None = None,
        verify: str | None = None,
        budget: Budget | None = None,
    ) -> Sent:
        """The last four need a finished run. An empty schema, check or budget drops the old one."""
        found = await self._finder.find_own(invocation_id)
        given = {"output_schema": output_schema, "verify": verify, "budget": budget}
        changes = {name: value for name, value in given.items() if value is not None}
        if message is None and not interrupt and _failed_check(found):
            message = _FIX_IT
        if message is None and (model is not None or not interrupt):
            raise InvalidRequest("give a message; only interrupt works without one")
        if isinstance(found, Run):
            if not (found.invocation.ending or found.invocation.turn.is_cancelled):
                if name := ("access" if access else next(iter(changes), None)):
                    raise InvalidRequest(
                        f"{name} cannot change while a run lasts; send interrupt alone, "
                        f"and then the message with {name}"
                    )
                return Sent(found.id, await self._to_live(found, message, interrupt, model))
            run = found
            await wait_until([run], lambda: run.invocation.result)
            found = run.record()
        return Sent(await self._resume(found, message, model, access, changes), Delivery.RESUMED)

    async def _to_live(
        self, run: Run, text: str | None, interrupt: bool, model: str | None
    ) -> Delivery:
        invocation = run.invocation
        if dialog := invocation.snapshot(run.seconds).dialog:
            raise DialogOpen(dialog)
        if text is None:
            return await self._end_turn(run)
        check_prompt("message", text, invocation.profile)
        if model is not None:
            check_options({"model": model}, invocation.profile)
        message = Message(text, model)
        if interrupt:
            invocation.inbox.put_first(message)
            if not await self._interrupt(run):
                return Delivery.QUEUED
        elif self._can_steer(run, message):
            await self._steer(run, message)
        else:
            invocation.inbox.queue(message)
            run.changed()
        return message.delivery or Delivery.QUEUED

    def _can_steer(self, run: Run, message: Message) -> bool:
        """A model applies from the next turn, and no message may overtake a queued one."""
        invocation = run.invocation
        is_next = message.model is None and not invocation.inbox.waiting
        return invocation.profile.abilities.steer and run.takes_input and is_next

    async def _steer(self, run: Run, message: Message) -> None:
        assert run.channel is not None
        message_id = str(uuid.uuid4())
        run.invocation.inbox.offer(message_id, message)
        run.invocation.log.add(run.seconds, "message", message.text)
        run.channel.steer(message_id, message.text)
        with move_on_after(self._clock, STEER_SECONDS):
            await wait_until([run], lambda: message.delivery or run.invocation.ending)
        if message.delivery is None and run.invocation.ending:
            raise RequestError(
                "The run ended before it took the message, which may not have reached the model. "
                "See its result with wait_agent; send_agent again continues the session."
            )

    async def _interrupt(self, run: Run) -> bool:
        """False if the CLI is still starting up; it is then interrupted as soon as it can be."""
        invocation = run.invocation
        run.end_check()
        run.advance_turn(TurnTrigger.INTERRUPT)
        with move_on_after(self._clock, INTERRUPT_SECONDS) as patience:
            await wait_until(
                [run], lambda: invocation.turn.state is TurnState.IDLE or invocation.ending
            )
        return not patience.cancelled_caught

    async def _end_turn(self, run: Run) -> Delivery:
        run.cancel_turn()
        await wait_until([run], lambda: run.invocation.result)
        return Delivery.INTERRUPTED

    async def _resume(
        self,
        record: RunRecord,
        message: str | None,
        model: str | None,
        access: Access | None,
        changes: Mapping[str, object],
    ) -> str:
        if message is None:
            raise RequestError(
                "That run has finished, so there is nothing to interrupt. "
                "wait_agent gives its result; a message continues its session."
            )
        if record.session_id is None:
            raise RequestError(
                "The message was not delivered: that run has no session to resume. Use start_agent."
            )
        request = record.request.with_model(model).with_options(**changes)
        if changes.get("output_schema") == {}:
            request = request.with_options(output_schema=None)
        if (check := _failed_check(record)) and request.options.verify and message.strip():
            runs_again = request.options.verify == record.request.options.verify
            message = with_failed_check(message, check, runs_again=runs_again)
        return await self._starter.start(request.follow_up(message, record.session_id, access))


def _failed_check(found: Run | RunRecord) -> Verification | None:
    check = found.result.verification if isinstance(found, RunRecord) and found.result else None
    return check if check and check.exit_code else None
