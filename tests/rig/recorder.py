"""Records the contract fixtures: the real drivers, talking to the real CLIs under a keeper."""

import sys
from contextlib import AsyncExitStack
from dataclasses import asdict

import anyio

from agentnave.adapters.posix.launcher import PosixLauncher
from agentnave.adapters.posix.sandbox import KeeperSandbox
from agentnave.adapters.providers.registry import build_driver
from agentnave.application.ports.driver import ProbeOutput
from agentnave.application.ports.launcher import Program
from agentnave.domain.lines import LineSplitter
from agentnave.domain.text import without_colours
from tests.live.lab import Lab
from tests.rig.clis import PINS, PROVIDERS
from tests.rig.editing import anonymous, compact_probes, compact_run, parsed
from tests.rig.scenarios import SCENARIOS
from tests.support.matrix import MATRIX
from tests.support.server import PATIENCE
from tests.support.transcripts import PROBES, Playback, findings_of, replay, save


class Take(Playback):
    """A playback whose steps come from a live process, and are written down as they happen."""

    def __init__(self, provider, request):
        super().__init__(provider, request)
        self.fields = request
        self.steps = []
        self.process = None
        self._lines = LineSplitter()
        self._arrived = []

    def has_reported(self, event_name):
        return any(type(event).__name__ == event_name for event in self.events)

    def call(self, control, *arguments):
        self.steps.append({"call": [control, *arguments]})
        super().call(control, *arguments)

    async def finish(self):
        await self.until(lambda: self.progress.turn_end or "exit" in self.steps[-1])

    async def until(self, condition):
        with anyio.fail_after(PATIENCE):
            while not condition():
                assert "exit" not in self.steps[-1], "the CLI left too early"
                if self._arrived:
                    self.steps.append(self._arrived.pop(0))
                    self.play(self.steps[-1:])
                else:
                    await self._read_process()

    async def _read_process(self):
        output = ...
        with anyio.move_on_after(0.05):  # the condition may be about a file
            output = await self.process.read()
        if output is None:
            exit = await self.process.stop()
            self._note_lines(self._lines.flush())
            self._arrived.append({"exit": exit.signal or exit.code})
        elif output is not ... and output.is_stderr:
            self._arrived.append({"stderr": without_colours(output.data.decode(errors="replace"))})
        elif output is not ...:
            self._note_lines(self._lines.feed(output.data))

    def _note_lines(self, lines):
        self._arrived += [{"stdout": parsed(line.decode(errors="replace"))} for line in lines]

    def on_input(self, data):
        already = len(self.sent)
        super().on_input(data)
        self.steps += [{"stdin": message} for message in self.sent[already:]]
        self.process.write(data)


class Studio(AsyncExitStack):
    """Where a scenario runs. Its last take is the one that is kept."""

    def __init__(self, lab):
        super().__init__()
        self.lab = lab
        self.take = None
        binaries = {lab.provider: str(lab.box.bin / lab.provider)}
        self._launcher = PosixLauncher(environ=lab.box.env, binaries=binaries)
        self.push_async_callback(self._launcher.aclose)

    async def begin(self, *steps, **fields):
        if self.take:
            await self.take.process.stop(gently=True)
        request = {"prompt": "\n".join(steps), "cwd": str(self.lab.work), **fields}
        self.take = take = Take(self.lab.provider, request)
        take.process = await self._launch(take.conversation.launch_spec, request["cwd"])
        take.call("begin_turn", request["prompt"], None)
        return take

    async def run(self, *steps, **fields):
        take = await self.begin(*steps, **fields)
        await take.finish()
        return take

    async def probe(self, probe):
        process = await self._launch(probe.spec, None)
        process.write(probe.stdin)
        data = {False: b"", True: b""}

        def text(is_stderr):
            return without_colours(data[is_stderr].decode(errors="replace"))

        with anyio.fail_after(PATIENCE):
            while output := await process.read():
                data[output.is_stderr] += output.data
                if probe.is_complete and probe.is_complete(text(False)):
                    break
        return asdict(ProbeOutput(text(False), text(True), (await process.stop()).code))

    async def _launch(self, spec, cwd):
        program = Program(self.lab.provider, self.lab.profile.executable)
        spec = spec.confined_by(KeeperSandbox(self._launcher))
        process = await self._launcher.launch(program, spec, cwd, "recording")
        self.push_async_callback(process.stop)
        return process


def _heading(provider):
    return {"version": PINS[provider].version, "synthetic": False}


async def record_run(provider, name):
    perform, ends, needs, setup = SCENARIOS[name]
    with Lab(provider, **setup) as lab:
        if not needs(lab):
            return "does not apply"
        async with Studio(lab) as studio:
            await perform(studio)
        take = studio.take
        recording = {"request": take.fields, "args": take.args, "steps": take.steps}
        fixture = _heading(provider) | anonymous(recording, lab)
    compact_run(provider, fixture)
    fixture["expected"] = result = replay(provider, fixture).result()
    status, reason = result["status"], result.get("error", {}).get("reason")
    assert ends in (None, status, reason), result
    save(provider, name, fixture)
    return reason or status


async def record_probes(provider):
    with Lab(provider) as lab:
        async with Studio(lab) as studio:
            outputs = [await studio.probe(probe) for probe in build_driver(provider).probes()]
        fixture = _heading(provider) | anonymous({"outputs": outputs}, lab)
    fixture["expected"] = findings_of(provider, fixture["outputs"])
    compact_probes(provider, fixture)
    save(provider, PROBES, fixture)
    return "recorded"


async def record(arguments):
    names = [*SCENARIOS, PROBES]
    if "matrix" in arguments:
        arguments = [*(set(arguments) - {"matrix"}), *(case.fixture for case in MATRIX)]
    if unknown := set(arguments) - {*PROVIDERS, *names}:
        sys.exit(f"unknown: {', '.join(unknown)}; choose from {', '.join([*PROVIDERS, *names])}")
    failures = 0
    for provider in [name for name in PROVIDERS if name in arguments] or PROVIDERS:
        for name in [name for name in names if name in arguments] or names:
            recording = record_probes(provider) if name == PROBES else record_run(provider, name)
            try:
                print(provider, name, await recording, flush=True)
            except (AssertionError, TimeoutError) as problem:
                failures += 1
                print(provider, name, f"NOT RECORDED: {problem!r}", flush=True)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    anyio.run(record, sys.argv[1:])
