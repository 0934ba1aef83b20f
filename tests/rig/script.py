"""The script language. The latest prompt that has directives decides what the model does.

One directive a line, performed in order; its argument starts right after the colon.

    RUN:command       narrate, then call the CLI's shell tool
    RUNBG:command     the same, with the tool's background option
    WRITE:path        the same with the file-writing tool; the file holds WRITTEN
    READ:path         the same with the file-reading tool
    TOOL:name:json    the same with any tool
    MCP:tool:json     the same with an MCP tool, by its bare name
    GATE:name         hold the reply until the test opens that gate, then go on
    FLAKY:code:n      fail n times with that HTTP status, then go on
    JSON:json         call StructuredOutput if it is offered, else answer with the JSON

These end the script:

    SAY:text          answer
    RECALL            answer `RECALL:` and the SAY texts of earlier prompts, joined by `|`
    EMPTY             answer with no text
    HTTP:code         fail with that status, always
    HANG              never answer

A script that runs out answers `DONE:` and the last tool's output, or `OK` if it called none.
Each tool step is tried once, offered or not. Progress is read from the conversation, so any
number of sessions can share one model.
"""

import json
import re
from dataclasses import dataclass
from typing import Protocol

from tests.rig.conversation import Answer, Failure, Request, ToolOutput
from tests.rig.toolboxes import Calls, Toolbox, toolbox_for

NARRATION = "Let me run that."
WRITTEN = "written\n"

_DIRECTIVE = re.compile(
    r"(?<!\S)(?:(SAY|RUN|RUNBG|WRITE|READ|TOOL|MCP|JSON|GATE|HTTP|FLAKY):(\S.*)"
    r"|(RECALL|HANG|EMPTY)[ \t]*$)",
    re.MULTILINE,
)
# Two CLIs wrap each prompt in this tag, and one merges unanswered prompts into one message.
_PROMPT_BOUNDARY = re.compile(r"</?user_query>")


@dataclass(frozen=True)
class Step:
    verb: str
    argument: str


class Stage(Protocol):
    """What a script needs beyond the conversation."""

    def hold(self, gate: str | None) -> None:
        """Block until the gate opens; None never does."""
        ...

    def count(self, key: object) -> int:
        """How many times this key has been counted, this time included."""
        ...


def perform(request: Request, stage: Stage) -> Answer | Failure:
    scripts, outputs = _scripts_and_outputs(request)
    *earlier, steps = scripts or [()]
    toolbox = toolbox_for(request)
    last_output = None
    for position, step in enumerate(steps):
        match step.verb:
            case "SAY":
                return Answer(step.argument)
            case "RECALL":
                said = (s.argument for script in earlier for s in script if s.verb == "SAY")
                return Answer("RECALL:" + "|".join(said))
            case "EMPTY":
                return Answer("")
            case "HTTP":
                return _failure(step.argument)
            case "HANG":
                stage.hold(None)
            case "GATE":
                stage.hold(step.argument)
            case "FLAKY":
                status, _, times = step.argument.partition(":")
                if stage.count((request.cli, steps, position)) <= int(times):
                    return _failure(status)
            case "JSON" if "StructuredOutput" not in request.tools:
                return Answer(step.argument)
            case _:
                # A step can take several calls: to load its tool, or to wait for a slow one.
                calls = _calls(step, toolbox)
                call = next(calls)
                while outputs:
                    last_output = outputs.pop(0).text
                    try:
                        call = calls.send(last_output)
                    except StopIteration:
                        break
                else:
                    return Answer("" if step.verb == "JSON" else NARRATION, call)
    return Answer("OK" if last_output is None else f"DONE:{last_output}")


def _scripts_and_outputs(request: Request) -> tuple[list[tuple[Step, ...]], list[ToolOutput]]:
    """Every prompt's steps, and the tool outputs that came after the last of them."""
    scripts: list[tuple[Step, ...]] = []
    outputs: list[ToolOutput] = []
    for entry in request.history:
        if isinstance(entry, ToolOutput):
            outputs.append(entry)
            continue
        for steps in filter(None, map(_parse, _PROMPT_BOUNDARY.split(entry.text))):
            scripts.append(steps)
            outputs.clear()
    return scripts, outputs


def _parse(prompt: str) -> tuple[Step, ...]:
    found = _DIRECTIVE.findall(prompt)
    return tuple(Step(verb or bare, argument.rstrip()) for verb, argument, bare in found)


def _calls(step: Step, toolbox: Toolbox) -> Calls:
    match step.verb:
        case "RUN" | "RUNBG":
            return toolbox.run(step.argument, background=step.verb == "RUNBG")
        case "WRITE":
            return toolbox.write(step.argument, WRITTEN)
        case "READ":
            return toolbox.read(step.argument)
        case "JSON":
            return toolbox.call("StructuredOutput", json.loads(step.argument))
        case _:
            name, _, arguments = step.argument.partition(":")
            use = toolbox.mcp if step.verb == "MCP" else toolbox.call
            return use(name, json.loads(arguments or "{}"))


def _failure(status: str) -> Failure:
    return Failure(int(status), f"scripted error {status}")
