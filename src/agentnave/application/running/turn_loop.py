"""Takes a run through its turns: the prompt, then each message that was queued behind it."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from agentnave.application.ports.channel import AgentChannel, Closing, Connector, ConnectRequest
from agentnave.application.running.background import shielded
from agentnave.application.running.deadline import Deadline
from agentnave.application.running.run import Run
from agentnave.application.running.verifier import Verifier
from agentnave.domain.failure import Exit
from agentnave.domain.lifecycle import Ending, Trigger
from agentnave.domain.provider import Interrupt
from agentnave.domain.turn import TurnState, TurnTrigger

# A CLI that exits silently this soon had already begun to exit. Later than that, the message may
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
        self._exit_before_check: Exit | None = None
        """How the CLI ended, if it was closed so that `verify` could run."""
        self._left_running = Exit()
        """Holds only what may have survived, also from a CLI that was restarted."""

    async def take_all(self, deadline: Deadline) -> None:
        """Ends the run, unless something else does so first. May raise what a channel raises."""
        channel = await self._connect(deadline)
        # The CLI boots meanwhile, so this costs the run next to nothing.
        await self._before_first()
        self._invocation.advance(Trigger.LAUNCH)
        switches_model = self._invocation.profile.abilities.switch_model
        while not self._invocation.ending:
            model = self._invocation.inbox.next_model
            if deadline.has_passed:
                self._run.end(Ending.TIMED_OUT)
            elif self._needs_restart or (model and not switches_model):
                await self._close(Closing.GENTLE)
                channel = await self._connect(deadline)
                self._needs_restart = False
            elif (ending := await self._take_one(channel)) is Ending.COMPLETED:
                await self._complete(deadline)
            elif ending:
                self._run.end(ending)

    async def _complete(self, deadline: Deadline) -> None:
        """Has the answer checked, if that was asked for. A message may come meanwhile."""
        invocation = self._invocation
        has_answered = (invocation.progress.answer or "").strip()
        is_last_word = has_answered and not (invocation.inbox.waiting or invocation.ending)
        if invocation.request.options.verify and is_last_word:
            checking = self._run.checking()
            # The agent's background processes must not take part in the check.
            closed = await self._close(Closing.GENTLE if self._needs_restart else Closing.IDLE)
            self._exit_before_check, self._needs_restart = closed, True
            verifier = Verifier(self._run, deadline)
            try:
                with checking:
                    if not checking.cancel_called:
                        await verifier.check()
            finally:
                self._note_survivors(verifier.exit)
            if verifier.exit.timed_out:
                self._run.end(Ending.TIMED_OUT)
            if invocation.inbox.waiting and invocation.session_id:
                return
        self._run.end(Ending.COMPLETED)

    async def finish(self) -> Exit:
        """Closes the channel to the CLI, once the run has ended."""
        invocation = self._invocation
        end = invocation.progress.turn_end
        if self._exit_before_check and not self._run.channel:
            return self._exit_before_check.with_survivors_of(self._left_running)
        if invocation.ending is Ending.SHUTDOWN:
            return await self._close(Closing.SHUTDOWN)
        was_asked_to_end = invocation.ending is Ending.COMPLETED or invocation.turn.is_cancelled
        if not (end and was_asked_to_end) or (end.interrupted and invocation.progress.failure):
            return await self._close(Closing.ABRUPT)
        return await self._close(Closing.GENTLE if self._needs_restart else Closing.IDLE)

    async def _connect(self, deadline: Deadline) -> AgentChannel:
        invocation, run = self._invocation, self._run
        invocation.apply_next_model()
        request = replace(invocation.request, session_id=invocation.session_id)
        run.channel = await self._connector.connect(
            ConnectRequest(run.id, request, run.follows), run.observe
        )
        run.channel.set_deadline(deadline.seconds_for_keeper)
        return run.channel

    async def _close(self, how: Closing) -> Exit:
        if (channel := self._run.channel) is None:
            return self._left_running
        exit = await shielded(channel.close(how, self._invocation.session_id))
        self._run.detach_channel()
        self._note_survivors(exit)
        return exit.with_survivors_of(self._left_running)

    def _note_survivors(self, exit: Exit) -> None:
        left = Exit(survivors=exit.survivors, doubts=exit.doubts)
        self._left_running = left.with_survivors_of(self._left_running)

    async def _take_one(self, channel: AgentChannel) -> Ending | None:
        """None if another turn follows."""
        run, invocation = self._run, self._invocation
        began, ending = run.seconds, None
        message = invocation.begin_turn(began)
        try:
            with run.listening() as listening:
                channel.begin_turn(message.text, message.model)
                await channel.listen()
        finally:
            run.advance_turn(TurnTrigger.END)
        has_left = not listening.cancelled_caught
        is_unread = has_left and channel.was_stale and run.seconds - began < _STALE_SECONDS
        if is_unread and not invocation.turn.is_cancelled:
            invocation.inbox.put_back(message)
            self._needs_restart = True
        else:
            invocation.end_turn(run.seconds)
            self._needs_restart = has_left or not self._cli_is_idle()
            ending = self._ending_after_turn(has_left, channel.timed_out)
        run.advance_turn(TurnTrigger.RESET)
        return ending

    def _cli_is_idle(self) -> bool:
        """Whether the CLI ended the turn itself, and has no interrupted command still running."""
        invocation = self._invocation
        stops_commands = invocation.profile.abilities.interrupt is Interrupt.COMPLETE
        was_interrupted = invocation.turn.state is not TurnState.ENDED
        return bool(invocation.progress.turn_end) and (stops_commands or not was_interrupted)

    def _ending_after_turn(self, has_left: bool, timed_out: bool) -> Ending | None:
        invocation, progress = self._invocation, self._invocation.progress
        if invocation.turn.state is TurnState.CANCELLED:
            return Ending.CANCELLED
        if timed_out and not progress.turn_end:
            return Ending.TIMED_OUT
        if invocation.turn.state is TurnState.INTERRUPTED and not progress.failure:
            return None
        if has_left and not progress.turn_end:
            return Ending.EXITED
        cannot_resume = self._needs_restart and not invocation.session_id
        if progress.failure or cannot_resume or not invocation.inbox.waiting:
            return Ending.COMPLETED
        return None
