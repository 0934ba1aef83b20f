"""Takes a run through its turns: the prompt, then each message that was queued behind it."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from agentnave.application.ports.channel import AgentChannel, Closing, Connector, ConnectRequest
from agentnave.application.running.background import shielded
from agentnave.application.running.run import Run
from agentnave.domain.failure import Exit
from agentnave.domain.lifecycle import Ending, Trigger
from agentnave.domain.provider import Interrupt

# A CLI that leaves silently this soon was already on its way out. Later than that, the message may
# have reached the model, and must not be sent twice.
_STALE_SECONDS = 1


class TurnLoop:
    def __init__(
        self, run: Run, connector: Connector, before_first: Callable[[], Awaitable[None]]
    ) -> None:
        self._run = run
        self._invocation = run.invocation
        self._connector = connector
        self._before_first = before_first
        self._needs_restart = False

    async def take_all(self) -> None:
        """Ends the run, unless something else does so first. May raise what a link raises."""
        channel = await self._connect()
        # The CLI boots meanwhile, so this costs the run next to nothing.
        await self._before_first()
        self._invocation.advance(Trigger.LAUNCH)
        switches_model = self._invocation.profile.abilities.switch_model
        while not self._invocation.ending:
            model = self._invocation.inbox.next_model
            if self._needs_restart or (model and not switches_model):
                await self._close(Closing.GENTLE)
                channel = await self._connect()
                self._needs_restart = False
                continue
            await self._take_one(channel)

    async def finish(self) -> Exit:
        """Let go of the CLI, once the run has ended."""
        invocation = self._invocation
        end = invocation.progress.turn_end
        if invocation.ending is Ending.SHUTDOWN:
            return await self._close(Closing.SHUTDOWN)
        was_asked_to_end = invocation.ending is Ending.COMPLETED or self._run.ends_after_turn
        if not (end and was_asked_to_end) or (end.interrupted and invocation.progress.failure):
            return await self._close(Closing.ABRUPT)
        return await self._close(Closing.GENTLE if self._needs_restart else Closing.IDLE)

    async def _connect(self) -> AgentChannel:
        invocation, run = self._invocation, self._run
        invocation.apply_next_model()
        request = replace(invocation.request, session_id=invocation.session_id)
        run.channel = await self._connector.connect(
            ConnectRequest(run.id, request, run.follows), run.observe
        )
        return run.channel

    async def _close(self, how: Closing) -> Exit:
        if (channel := self._run.channel) is None:
            return Exit()
        exit = await shielded(channel.close(how, self._invocation.session_id))
        self._run.detach_channel()
        return exit

    async def _take_one(self, channel: AgentChannel) -> None:
        run, invocation = self._run, self._invocation
        began = run.seconds
        message = invocation.begin_turn(began)
        try:
            with run.open_turn() as turn:
                channel.begin_turn(message.text, message.model)
                await channel.listen()
            has_left = not turn.cancelled_caught
            if has_left and channel.was_stale and run.seconds - began < _STALE_SECONDS:
                invocation.inbox.put_back(message)
                self._needs_restart = True
            else:
                invocation.end_turn()
                self._choose_next_step(has_left)
        finally:
            run.close_turn()

    def _choose_next_step(self, has_left: bool) -> None:
        run, invocation = self._run, self._invocation
        progress = invocation.progress
        stops_commands = invocation.profile.abilities.interrupt is Interrupt.COMPLETE
        self._needs_restart = (
            has_left or not progress.turn_end or (run.is_interrupting and not stops_commands)
        )
        if run.ends_after_turn:
            run.end(Ending.CANCELLED)
        elif run.is_interrupting and progress.session_id and not progress.failure:
            return
        elif has_left and not progress.turn_end:
            run.end(Ending.EXITED)
        elif (
            progress.failure
            or not invocation.inbox.has_waiting
            or (self._needs_restart and not invocation.session_id)
        ):
            run.end(Ending.COMPLETED)
