"""How a driver gets its CLI's commands into AgentNave's sandbox.

If the CLI lets it change a command after the user's own rules have judged it, the driver rewrites
the command with `rewritten`. Otherwise it asks for a `StandInShell`.
"""

import re
from urllib.parse import quote

from agentnave.adapters.posix.keeper.sandbox import BYPASSED, CLIENT_VARIABLE, OUT_OF_REACH
from agentnave.application.ports.sandbox import SandboxSpec, StandInShell
from agentnave.domain.access import Access
from agentnave.domain.events import CommandStopped, ToolEnded
from agentnave.domain.permissions import Grant
from agentnave.domain.request import Request
from agentnave.domain.sandbox import Stop

# The client's own words, or the shell's for a client that it cannot see. CLIs put a label in front.
_NEVER_ARRIVED = re.compile(
    rf"^(?:\w+: )?(?:{re.escape(OUT_OF_REACH)}|{re.escape(BYPASSED)}"
    r"|/bin/sh: .*/agentnave-\w+/\w+/client: No such file.*)$",
    re.MULTILINE,
)
# Each match holds one of these. Nearly no output has any, and looking is far quicker.
_MARKS = (OUT_OF_REACH, BYPASSED, "/client: No such file")
_SEARCHED_CHARS = 4096


def sandbox_for(request: Request, stand_in: StandInShell | None = None) -> SandboxSpec | None:
    """None if no command of this run will be sandboxed."""
    grant = Grant.of(request)
    if not grant.uses_sandbox:
        return None
    can_ask = request.access is Access.ASK
    return SandboxSpec(grant.writable, request.options.network, can_ask, stand_in)


def failure_to_arrive(ended: ToolEnded) -> CommandStopped | None:
    """The sandbox cannot report a command that never got to it, so only the output tells."""
    start = ended.output[:_SEARCHED_CHARS]
    if not (any(map(start.__contains__, _MARKS)) and _NEVER_ARRIVED.search(start)):
        return None
    cause = "the CLI's own sandbox or shell setting is in the way; ask the user to turn that off"
    return CommandStopped(Stop.FAILURE, evidence=cause)


def rewritten(command: str) -> str:
    """A command that runs `command` in the sandbox. No shell can find syntax in its one word.

    The working directory carries over from one such command to the next.
    """
    word = quote(command, safe=" /,=:@+", errors="replace")
    return f"""/bin/sh "${{{CLIENT_VARIABLE}:?}}" '{word}' keep"""
