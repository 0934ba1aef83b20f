"""The hook that holds Claude Code's TUI to an access level, with or without a server."""

import sys

from agentnave.adapters.providers.common.wire import json_text, parse_object
from agentnave.adapters.terminals.claude import call_in, decision_on
from agentnave.domain.access import Access
from agentnave.domain.request import Request


def main(access: str, cwd: str) -> None:
    call = call_in(parse_object(sys.stdin.buffer.read()) or {})
    verdict = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision_on(call, Request("claude", "", cwd, access=Access(access))),
        "permissionDecisionReason": f'This run has access "{access}".',
    }
    sys.stdout.write(json_text({"hookSpecificOutput": verdict}))
