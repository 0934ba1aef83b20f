"""Takes a command's own output out of the report that CodeBuddy writes for its model."""

import re

from agentnave.adapters.providers.common.sandbox import rewritten

_EMPTY = "(empty)"
_ENDING = re.compile(r"[^\n]*\nSignal: [^\n]*\n?")


def bare_output(command: str, report: str) -> str:
    """A report of any other shape is kept, with the command as the model wrote it."""
    report = report.replace(rewritten(command), command, 1)
    head = f"Command: {command}\nStdout: "
    streams, _, rest = report.removeprefix(head).rpartition("\nExit Code: ")
    stdout, has_both, stderr = streams.rpartition("\nStderr: ")
    if not (report.startswith(head) and has_both and (ending := _ENDING.match(rest))):
        return report
    parts = (stdout, stderr, rest[ending.end() :])
    return "\n".join(part.removesuffix("\n") for part in parts if part not in ("", _EMPTY))
