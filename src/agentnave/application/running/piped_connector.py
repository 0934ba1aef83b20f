"""Gets a `PipedChannel` for a run: a warm one if one fits, or else one on a new process."""

from dataclasses import replace

from agentnave.application.ports.channel import AgentChannel, ConnectRequest, EventSink
from agentnave.application.ports.clock import Clock
from agentnave.application.ports.driver import Drivers
from agentnave.application.ports.launcher import Program
from agentnave.application.running.machines import Machines
from agentnave.application.running.piped_channel import PipedChannel
from agentnave.application.running.warm_pool import WarmPool
from agentnave.domain.budget import Budget
from agentnave.domain.provider import Profile
from agentnave.domain.request import Request


class PipedConnector:
    def __init__(self, drivers: Drivers, machines: Machines, warm: WarmPool, clock: Clock) -> None:
        self._clock = clock
        self._drivers = drivers
        self._machines = machines
        self._warm = warm

    def profile(self, provider: str) -> Profile:
        return self._drivers(provider).profile

    async def connect(self, wanted: ConnectRequest, sink: EventSink) -> AgentChannel:
        request = wanted.request
        driver, machine = (
            self._drivers(request.provider),
            self._machines.get(request.options.remote),
        )
        if channel := await self._warm.take(request, lambda kept: self._can_reuse(kept, wanted)):
            channel.reuse(wanted, sink)
            return channel
        await self._warm.make_room(request.options.remote, machine.slots.free)
        conversation = driver.open(request)
        process = await machine.launcher.launch(
            Program(request.provider, driver.profile.executable),
            conversation.launch_spec.confined_by(machine.sandbox),
            request.cwd,
            wanted.invocation_id,
        )
        return PipedChannel(
            wanted, machine, process, conversation, sink, self._warm.keep, self._clock
        )

    def _can_reuse(self, kept: ConnectRequest, wanted: ConnectRequest) -> bool:
        """Whether the warm CLI can take this request.

        It cannot if another server has used the session since, because it lacks those turns.
        """
        before, now = kept.request, wanted.request
        profile = self.profile(now.provider)
        if profile.launch_budgets & {*before.options.budget.limits, *now.options.budget.limits}:
            return False
        if profile.abilities.switch_model:
            before = before.with_model(now.option("model"))
        return kept.invocation_id == wanted.follows and _settings(before) == _settings(now)


def _settings(request: Request) -> Request:
    """The request without the parts that a running process does not depend on."""
    confinement = replace(request.confinement, sandboxes_verify=True)
    request = replace(request, prompt="", session_id=None, confinement=confinement)
    return request.with_options(timeout_seconds=0, label=None, verify="", budget=Budget())
