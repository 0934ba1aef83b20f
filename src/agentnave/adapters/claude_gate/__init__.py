"""The hook that holds Claude Code's TUI to an access level, with or without a server."""

import os
import sys
from dataclasses import replace

from agentnave.adapters.providers.channels.stream_json.calls import EDIT_TOOLS
from agentnave.adapters.providers.claude.tui import call_in, decision_on
from agentnave.adapters.providers.common.wire import encode_line, json_text, parse_object
from agentnave.domain.access import Access
from agentnave.domain.request import Request


def main(access: str, cwd: str, signals_path: str) -> None:
    call = call_in(parse_object(sys.stdin.buffer.read()) or {})
    request = Request("claude", "", cwd, access=Access(access))
    if call.tool in EDIT_TOOLS and call.stays_in(cwd):
        call = replace(call, input={"file_path": os.path.realpath(call.target_in(cwd))})
    decision = decision_on(call, request)
    if decision == "deny":
        denial = {"hook_event_name": "PermissionDenied", "tool_name": call.tool}
        with open(signals_path, "ab") as signals:
            # The other hook runs beside this one, and may not have ended its line yet.
            signals.write(b"\n" + encode_line(denial))
    verdict = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": f'This run has access "{access}".',
    }
    sys.stdout.write(json_text({"hookSpecificOutput": verdict}))
