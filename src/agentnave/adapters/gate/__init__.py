"""The program that a TUI's hook or plugin runs to have a tool call decided.

A window outlives its server, so this works with no server alive. It reads the CLI's question on
stdin and prints the answer. The `gate` module in the provider's folder knows both formats.

Open windows keep the command that they were started with. So this module's name, the arguments
of `main` and the grant's JSON must stay readable by later versions.
"""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict
from importlib import import_module
from typing import Protocol, cast

from agentnave.adapters.posix.keeper.paths import real_path
from agentnave.adapters.posix.keeper.sandbox import CLIENT_VARIABLE, passes
from agentnave.adapters.posix.python_command import python_command
from agentnave.adapters.providers.common.wire import JsonObject, encode_line, parse_object
from agentnave.adapters.shell_parser import with_parts
from agentnave.domain.access import Access
from agentnave.domain.permissions import Decision, Grant, decide, depends_on_parts
from agentnave.domain.tool_call import ToolCall


class GateFormat(Protocol):
    """The functions of a provider's `gate` module."""

    def call_in(self, question: JsonObject) -> ToolCall: ...

    def problem_for_sandbox(self, grant: Grant, environ: Mapping[str, str]) -> str | None:
        """Why a command might not stay in the sandbox. It is then denied, with these words."""
        ...

    def reply(self, decision: Decision, grant: Grant, problem: str | None) -> JsonObject: ...

    def denial_signal(self, call: ToolCall, problem: str | None) -> JsonObject:
        """The line from which the provider's `Tui.hear` learns of a denial."""
        ...


def gate_command(provider: str, grant: Grant, signals_path: str) -> list[str]:
    return python_command(__name__, provider, json.dumps(asdict(grant)), signals_path)


def main(provider: str, grant_json: str, signals_path: str) -> None:
    fields = json.loads(grant_json)
    fields["access"] = Access(fields["access"])
    answer(provider, Grant(**fields), signals_path)


def answer(provider: str, grant: Grant, signals_path: str) -> None:
    formats = cast(GateFormat, import_module(f"agentnave.adapters.providers.{provider}.gate"))
    call = formats.call_in(parse_object(sys.stdin.buffer.read()) or {})
    if depends_on_parts(call, grant):
        call = with_parts(call)
    decision = decide(call.resolved_by(real_path, grant.cwd), grant)
    problem = None
    if decision is Decision.SANDBOX and (problem := formats.problem_for_sandbox(grant, os.environ)):
        decision = Decision.DENY
    may_be_approved = decision in (Decision.ALLOW, Decision.ASK)
    if may_be_approved and call.command and grant.uses_sandbox:
        # A person answers in the window, unseen from here. An unused pass is harmless, since the
        # same command would have to be approved again.
        folder = os.path.dirname(os.environ[CLIENT_VARIABLE])
        passes.grant(folder, passes.name_for(call.command))
    if decision is Decision.DENY:
        with open(signals_path, "ab") as signals:
            # Another hook may run beside this one, and may not have ended its line yet.
            signals.write(b"\n" + encode_line(formats.denial_signal(call, problem)))
    sys.stdout.buffer.write(encode_line(formats.reply(decision, grant, problem)))
