"""Two-way transcripts of a CLI, as kept in tests/contract/fixtures/<provider>/<name>.json.

    version     the CLI's version
    synthetic   true if written by hand; `python -m tests.rig record` writes false
    request     the fields of a `Request`, but for its provider
    args        the driver's arguments; a private file is {"name": ..., "content": ...}
    steps       what happened, in order, each one of:
                  {"call": ["begin_turn", text, model]}, or "steer", "interrupt" or "answer"
                  {"stdin": message}    a line from the driver
                  {"stdout": message}   a line from the CLI; a string if it is not an object
                  {"stderr": text}
                  {"exit": code}        only if the CLI left in mid-turn; a name for a signal
    expected    the whole result, without its empty fields, and with a hint only if the
                driver gave it

The last step is the one that ends the last turn. `probes.json` has `version`, `synthetic`,
`outputs` (the fields of one `ProbeOutput` for each probe) and the `expected` findings.

After a change to the reducer, `python -m tests.support.transcripts PROVIDER...` rewrites `expected`
without a CLI. Read the diff: it is the change in behaviour.
"""

import json
import sys
import types
from collections import deque
from dataclasses import asdict
from pathlib import Path

import jsonschema

from agentnave.adapters.providers.registry import build_driver
from agentnave.application.ports.channel import ConnectRequest
from agentnave.application.ports.driver import ProbeOutput
from agentnave.application.ports.launcher import Output
from agentnave.application.running.piped_channel import PipedChannel
from agentnave.domain.events import ApprovalWithdrawn
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.inbox import Message
from agentnave.domain.invocation import Invocation
from agentnave.domain.json_answer import json_in
from agentnave.domain.lifecycle import Ending
from agentnave.domain.outcome import RunOutcome
from agentnave.domain.provider import ProbeResult
from agentnave.domain.turn import TurnTrigger
from agentnave.domain.verdict import result_of
from tests.support.requests import make_request

FIXTURES = Path(__file__).resolve().parents[1] / "contract" / "fixtures"
PROBES = "probes"


def load(provider, name):
    return json.loads((FIXTURES / provider / f"{name}.json").read_text())


def recorded_runs():
    """The provider and the name of every transcript."""
    paths = sorted(FIXTURES.glob("*/*.json"))
    return [(path.parent.name, path.stem) for path in paths if path.stem != PROBES]


def recorded_probes():
    return sorted(path.parent.name for path in FIXTURES.glob(f"*/{PROBES}.json"))


def save(provider, name, fixture):
    """One step a line, so that a new recording gives a readable diff."""

    def text(value):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    def field(key, value):
        if key in ("steps", "outputs"):
            return f'"{key}": [\n' + ",\n".join(f" {text(entry)}" for entry in value) + "\n]"
        return f'"{key}": {text(value)}'

    (FIXTURES / provider).mkdir(parents=True, exist_ok=True)
    body = ",\n".join(field(key, value) for key, value in fixture.items())
    (FIXTURES / provider / f"{name}.json").write_text(f"{{\n{body}\n}}\n")


def plain(value):
    """A domain value as JSON data, without its empty fields."""

    def filled(fields):
        return {key: item for key, item in fields if item not in (None, (), {})}

    return json.loads(json.dumps(asdict(value, dict_factory=filled), allow_nan=False))


def line_of(message):
    text = message if isinstance(message, str) else json.dumps(message, ensure_ascii=False)
    return text.encode(errors="backslashreplace") + b"\n"


def findings_of(provider, outputs):
    found = ProbeResult()
    for probe, output in zip(build_driver(provider).probes(), outputs, strict=True):
        found |= probe.parse(ProbeOutput(**output))
    return plain(found)


class _PretendMachine:
    """The launcher and the process behind a `Playback`. `read` suspends while it has nothing."""

    def __init__(self, links, on_input):
        self.output, self.exit = deque(), None
        self._links, self.write = links, on_input
        self.launcher, self.passes = self, []
        self.grant_pass = self.passes.append

    @types.coroutine
    def read(self):
        while not self.output and self.exit is None:
            yield
        return self.output.popleft() if self.output else None

    async def stop(self):
        return self.exit

    async def real_path(self, path):
        return self._links.get(path, path)


class Playback:
    """A driver behind the production channel and reducer, one step at a time and with no process.

    `events` and `sent` are all that the driver has reported, and has written to the CLI. `links`
    says where a path leads, if not to itself.
    """

    def __init__(self, provider, request, driver=None):
        driver, self.request = driver or build_driver(provider), make_request(provider, **request)
        self.conversation = driver.open(self.request)
        self.invocation = Invocation("playback", self.request, driver.profile)
        self.progress = self.invocation.progress
        self.events, self.sent, self.links = [], [], {}
        self._machine = machine = _PretendMachine(self.links, self.on_input)
        self.passes = machine.passes
        wanted = ConnectRequest("playback", self.request)
        self._channel = PipedChannel(
            wanted, machine, machine, self.conversation, self._on_events, keep_warm=None, clock=None
        )
        # With no event loop, the playback itself resumes this whenever there is more to read.
        self._listening = self._channel.listen()
        self._listen()
        self._turns = 0

    @property
    def args(self):
        return plain(self.conversation.launch_spec).get("args", [])

    @property
    def approvals(self):
        """The requests that wait for an answer, by the driver's ids."""
        return {asked.request_id: asked for asked in self.invocation.turn.approvals}

    def play(self, steps, chunk_bytes=None):
        for step in steps:
            [(kind, value)] = step.items()
            if kind == "call":
                self.call(*value)
            elif kind == "exit":
                self.exit(exit_of(value))
            elif kind != "stdin":
                data = line_of(value) if kind == "stdout" else value.encode()
                size = chunk_bytes or len(data) or 1
                for start in range(0, len(data), size):
                    getattr(self, kind)(data[start : start + size])
        return self

    def call(self, control, *arguments):
        inbox = self.invocation.inbox
        if control == "begin_turn":
            if self._turns:
                self.invocation.end_turn(0)
                self.invocation.turn.advance(TurnTrigger.RESET)
                if not inbox.waiting:
                    inbox.queue(Message(*arguments))
            self._turns += 1
            self.invocation.begin_turn(0)
        elif control == "steer":
            inbox.offer(arguments[0], Message(arguments[1]))
        elif control == "answer":
            self.invocation.observe([ApprovalWithdrawn(arguments[0])], 0)
        getattr(self._channel, control)(*arguments)

    def stdout(self, chunk):
        self._machine.output.append(Output(chunk))
        self._listen()

    def stderr(self, chunk):
        self._machine.output.append(Output(chunk, is_stderr=True))
        self._listen()

    def exit(self, exit):
        self._machine.exit = exit
        self._listen()

    def on_input(self, data):
        self.sent += [json.loads(line) for line in data.splitlines()]

    def result(self):
        invocation, progress, exit = self.invocation, self.progress, self._machine.exit
        invocation.end_turn(0)
        invocation.end(Ending.EXITED if exit and not progress.turn_end else Ending.COMPLETED)
        structured, mismatch = self._check_schema()
        outcome = RunOutcome(
            exit=exit or Exit(),
            stderr=self._channel.stderr,
            structured_json=structured,
            schema_failure=mismatch and Failure(Reason.SCHEMA_MISMATCH, mismatch),
        )
        result = plain(result_of(invocation, outcome))
        if "error" in result and not (progress.failure and progress.failure.hint):
            del result["error"]["hint"]
        return result

    def _check_schema(self):
        schema, progress = self.request.options.output_schema, self.progress
        if schema is None or not progress.answer:
            return None, None
        found = json_in(progress.turn_end.structured or progress.answer)
        text = found and found.text
        fits = text and jsonschema.Draft202012Validator(schema).is_valid(json.loads(text))
        return (text, None) if fits else (None, "The answer does not match output_schema.")

    def _listen(self):
        if self._listening:
            try:
                self._listening.send(None)
            except StopIteration:
                self._listening = None

    def _on_events(self, events):
        self.invocation.observe(events, 0)
        self.events += events


def exit_of(recorded):
    return Exit(signal=recorded) if isinstance(recorded, str) else Exit(recorded)


def replay(provider, fixture, chunk_bytes=None):
    return Playback(provider, fixture["request"]).play(fixture["steps"], chunk_bytes)


if __name__ == "__main__":
    for owner, title in recorded_runs():
        if owner in sys.argv[1:]:
            stale = load(owner, title)
            save(owner, title, stale | {"expected": replay(owner, stale).result()})
