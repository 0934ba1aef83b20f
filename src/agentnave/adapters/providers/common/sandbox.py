"""How a driver gets its CLI's commands into AgentNave's sandbox.

If the CLI lets it change a command after the user's own rules have judged it, the driver rewrites
the command with `rewritten`. Otherwise it asks for a `StandInShell`.
"""

from urllib.parse import quote

from agentnave.adapters.posix.keeper.sandbox import CLIENT_VARIABLE
from agentnave.application.ports.sandbox import SandboxSpec, StandInShell
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant
from agentnave.domain.request import Request


def sandbox_for(request: Request, stand_in: StandInShell | None = None) -> SandboxSpec | None:
    """None if no command of this run will be sandboxed."""
    grant = Grant.of(request)
    if not grant.uses_sandbox:
        return None
    can_ask = request.access is Access.ASK
    return SandboxSpec(grant.writable, request.options.network, can_ask, stand_in)


def rewritten(command: str) -> str:
    """A command that runs `command` in the sandbox. No shell can find syntax in its one word.

    The working directory carries over from one such command to the next.
    """
    word = quote(command, safe=" /,=:@+", errors="replace")
    return f"""/bin/sh "${{{CLIENT_VARIABLE}:?}}" '{word}' keep"""
