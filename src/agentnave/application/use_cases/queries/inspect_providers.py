"""What is installed, and what each CLI says of itself. No model turn is taken."""

import re
import uuid
from dataclasses import dataclass, field

import anyio

from agentnave.application.ports.clock import Clock, move_on_after
from agentnave.application.ports.driver import Drivers, Probe, ProbeOutput
from agentnave.application.ports.launcher import Location, ProcessLauncher, Program
from agentnave.application.ports.sandbox import SandboxReport
from agentnave.application.running.background import shielded
from agentnave.application.running.machines import Machines
from agentnave.application.running.rate_limit_history import LimitSeen, RateLimitHistory
from agentnave.domain import limits
from agentnave.domain.failure import LaunchError
from agentnave.domain.policy import Policy
from agentnave.domain.provider import ProbeResult, Profile
from agentnave.domain.text import without_colours

PROBE_SECONDS = 40
_PROBE_OUTPUT_BYTES = 4 * limits.MIB
# A longer line is skipped and not cut, since half of a secret would not be masked.
_COMPLAINT_CHARS = 160
_ERROR_LINE = re.compile(r"\w*error\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ProviderReport:
    profile: Profile
    location: Location
    is_excluded: bool
    last_limit: LimitSeen | None
    findings: ProbeResult = field(default_factory=ProbeResult)
    problems: tuple[str, ...] = ()


class ProviderInspector:
    def __init__(
        self,
        policy: Policy,
        drivers: Drivers,
        machines: Machines,
        rate_limits: RateLimitHistory,
        clock: Clock,
    ) -> None:
        self._policy = policy
        self._drivers = drivers
        self._launcher: ProcessLauncher = machines.get(None).launcher
        self._sandbox = machines.get(None).sandbox
        self._rate_limits = rate_limits
        self._clock = clock

    async def locate_all(self) -> list[ProviderReport]:
        return [await self._locate(name) for name in self._policy.providers]

    async def sandbox(self) -> SandboxReport:
        return await self._sandbox.report()

    async def inspect(self, provider: str) -> ProviderReport:
        self._policy.check_provider(provider)
        report = await self._locate(provider)
        if report.location.path is None:
            return report
        program = Program(provider, report.profile.executable)
        probes = self._drivers(provider).probes()
        learnt, problems = [ProbeResult()] * len(probes), set[str]()
        failed: list[ProbeOutput] = []

        async def ask(index: int) -> None:
            try:
                output = await self._run_probe(program, probes[index])
            except LaunchError as error:
                problems.add(str(error))
                return
            learnt[index] = probes[index].parse(output)
            if output.exit_code:
                failed.append(output)

        async with anyio.create_task_group() as group:
            for index in range(len(probes)):
                group.start_soon(ask, index)
        findings = ProbeResult()
        for later in learnt:
            findings |= later
        # A CLI that works may still fail one probe, as when it is signed out.
        if not findings.version and len(failed) == len(probes):
            problems.update(map(_complaint_in, failed))
        return ProviderReport(
            report.profile,
            report.location,
            False,
            report.last_limit,
            findings,
            (*sorted(problems),),
        )

    async def _locate(self, provider: str) -> ProviderReport:
        profile = self._drivers(provider).profile
        return ProviderReport(
            profile,
            await self._launcher.locate(Program(provider, profile.executable)),
            is_excluded=provider in self._policy.excluded,
            last_limit=self._rate_limits.last(provider),
        )

    async def _run_probe(self, program: Program, probe: Probe) -> ProbeOutput:
        stdout, stderr = bytearray(), bytearray()
        process = await self._launcher.launch(program, probe.spec, None, str(uuid.uuid4()))
        try:
            process.write(probe.stdin)
            with move_on_after(self._clock, PROBE_SECONDS) as patience:
                while len(stdout) + len(stderr) < _PROBE_OUTPUT_BYTES:
                    if (output := await process.read()) is None:
                        break
                    (stderr if output.is_stderr else stdout).extend(output.data)
                    if probe.is_complete and probe.is_complete(_text(stdout)):
                        break
        finally:
            exit = await shielded(process.stop())
        if patience.cancelled_caught:
            raise LaunchError(f"The CLI did not answer a probe within {PROBE_SECONDS} s.")
        return ProbeOutput(_text(stdout), _text(stderr), exit.code)


def _complaint_in(output: ProbeOutput) -> str:
    """A crash's own line is usually followed by a stack trace."""
    lines = (line.strip() for line in output.stderr.splitlines())
    short = [line for line in lines if 0 < len(line) <= _COMPLAINT_CHARS]
    said = next(filter(_ERROR_LINE.match, short), short[-1] if short else "it gave no reason")
    return f"The CLI exited with code {output.exit_code}: {said}"


def _text(output: bytearray) -> str:
    return without_colours(output.decode(errors="replace"))
