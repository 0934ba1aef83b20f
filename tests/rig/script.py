"""The script language. The latest prompt that has directives decides what the model does.

One directive a line, performed in order; its argument starts right after the colon.

    RUN:command       narrate, then call the CLI's shell tool
    RUNBG:command     the same, with the tool's background option
    WRITE:path        the same with the file-writing tool; the file holds WRITTEN
    READ:path         the same with the file-reading tool
    TOOL:name:json    the same with any tool
    MCP:tool:json     the same with an MCP tool, by its bare name
    ANEW              begin a script, for a CLI that joins this prompt to an unanswered one
    GATE:name         hold the reply until the test opens that gate, then go on
    FLAKY:code:n      fail n times with that HTTP status, then go on
    JSON:json         call StructuredOutput if it is offered, else answer with the JSON

These end the script:

    SAY:text          answer
    RECALL            answer `RECALL:` and the SAY texts of earlier prompts, joined by `|`
    EMPTY             answer with no text
    LIMIT:text        say the text, then stop at the limit of output tokens
    FILTER:text       say the text, then stop for a content filter
    DROP:text         say the text, then end the response properly but with no finish reason
    CUT:text          say the text, then close the connection in the middle of the response
    HTTP:code         fail with that status, always
    HANG              never answer

These change the next step that replies, and no later one:

    TIMES:n           take the step only n times; after that, skip it
    THINK:text        think first
    NARRATE:text      say this before the tool call, in place of NARRATION
    ALSO:command      beside the tool call, in the same reply, call the shell tool
    TOKENS:n          report n input tokens, of which CACHED_TOKENS are cached
    FINISH:word       give this finish reason, in the API's own words
    RETRY_AFTER:n     with a failure, ask for a wait of n seconds
    ERROR_TEXT:text   with a failure, put this message in the API's error document
    ERROR_BODY:text   with a failure, send this in place of that document
    HEADER:name:text  with a failure, send this header too; it can be repeated

For example, with a comma for each line end:

    TIMES:1, LIMIT:first half, SAY:second half    the rest comes if the CLI asks again
    THINK:hmm, EMPTY                              thinking only
    NARRATE:the answer, RUN:true, EMPTY           the only text comes before a tool call
    TOKENS:31000, TIMES:1, SAY:done, SAY:more     a full context, and a line after the answer
    RETRY_AFTER:3600, HTTP:429                    a limit with a time

A script that runs out answers `DONE:` and the last tool's output, or `OK` if it called none.
Each tool step is tried once, offered or not. Progress is read from the conversation, so any
number of sessions can share one model. Only FLAKY and TIMES count requests, for each CLI and
script: to use one twice on one model, change a word of the script.

Compaction takes the tool outputs out of the conversation, so give an earlier tool step TIMES:1 or
it runs again. A CLI that takes out the prompt too is answered with `OK`.
"""

import json
import re
from dataclasses import dataclass, replace
from typing import Protocol

from tests.rig.conversation import Answer, Failure, Request, Stop, ToolOutput
from tests.rig.toolboxes import Calls, Toolbox, toolbox_for

NARRATION = "Let me run that."
WRITTEN = "written\n"

_TOOL_STEPS = ("RUN", "RUNBG", "WRITE", "READ", "TOOL", "MCP", "JSON")
_OTHER_STEPS = ("GATE", "FLAKY", "SAY", "HTTP", *Stop.__members__)
_BARE_STEPS = ("RECALL", "HANG", "EMPTY")
_MODIFIERS = (
    *("TIMES", "THINK", "NARRATE", "ALSO", "TOKENS", "FINISH"),
    *("RETRY_AFTER", "ERROR_TEXT", "ERROR_BODY", "HEADER"),
)
_DIRECTIVE = re.compile(
    rf"(?<!\S)(?:({'|'.join(_TOOL_STEPS + _OTHER_STEPS + _MODIFIERS)}):(\S.*)"
    rf"|({'|'.join(_BARE_STEPS)})[ \t]*$)",
    re.MULTILINE,
)
# Two CLIs wrap each prompt in this tag, and one merges unanswered prompts into one message.
_PROMPT_BOUNDARY = re.compile(r"</?user_query>|^ANEW$", re.MULTILINE)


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
    modifiers: list[Step] = []
    reply = _plain_reply(request, stage, modifiers)
    for modifier in modifiers:
        reply = _modified(reply, modifier)
    return reply


def _plain_reply(request: Request, stage: Stage, modifiers: list[Step]) -> Answer | Failure:
    """The reply of the step that is due. Leaves that step's modifiers in `modifiers`."""
    scripts, outputs = _scripts_and_outputs(request)
    *earlier, steps = scripts or [()]
    toolbox = toolbox_for(request)
    last_output = None
    for position, step in enumerate(steps):
        key = (request.cli, steps, position)
        times = next((int(m.argument) for m in modifiers if m.verb == "TIMES"), None)
        is_called = step.verb in _TOOL_STEPS and bool(outputs)
        match step.verb:
            case verb if verb in _MODIFIERS:
                modifiers.append(step)
                continue
            case _ if times is not None and not is_called and stage.count(key) > times:
                pass
            case "SAY":
                return Answer(step.argument)
            case verb if verb in Stop.__members__:
                return Answer(step.argument, stop=Stop[verb])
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
                continue
            case "FLAKY":
                status, _, failures = step.argument.partition(":")
                if stage.count(key) <= int(failures):
                    return _failure(status)
            case "JSON" if "StructuredOutput" not in request.tools:
                return Answer(step.argument)
            case _:
                # A step can take several calls: to load its tool, or to wait for a slow one.
                calls = _calls(step, toolbox)
                call = next(calls)
                also = [m.argument for m in modifiers if m.verb == "ALSO"]
                del outputs[: len(also)]
                while outputs:
                    last_output = outputs.pop(0).text
                    try:
                        call = calls.send(last_output)
                    except StopIteration:
                        break
                else:
                    others = tuple(next(toolbox.run(one, background=False)) for one in also)
                    text = "" if step.verb == "JSON" else NARRATION
                    return Answer(text, call, parallel_calls=others)
        modifiers.clear()
    return Answer("OK" if last_output is None else f"DONE:{last_output}")


def _modified(reply: Answer | Failure, modifier: Step) -> Answer | Failure:
    text = modifier.argument
    match reply, modifier.verb:
        case _, "TIMES" | "ALSO":
            return reply
        case Answer(), "THINK":
            return replace(reply, thinking=text)
        case Answer(call=call), "NARRATE" if call:
            return replace(reply, text=text)
        case Answer(), "TOKENS":
            return replace(reply, input_tokens=int(text))
        case Answer(), "FINISH":
            return replace(reply, stop=text)
        case Failure(), "RETRY_AFTER":
            return replace(reply, retry_after=int(text))
        case Failure(), "ERROR_TEXT":
            return replace(reply, message=text)
        case Failure(), "ERROR_BODY":
            return replace(reply, body=text)
        case Failure(), "HEADER":
            name, _, value = text.partition(":")
            return replace(reply, headers=(*reply.headers, (name, value)))
        case _:
            raise ValueError(f"{modifier.verb} does not apply to the step after it")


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
