"""The formats of Claude Code's PreToolUse hook, for the gate program.

The hook's decision outranks the user's allow rules.
"""

from collections.abc import Mapping

from agentnave.adapters.providers.channels.stream_json.calls import ToolUse
from agentnave.adapters.providers.claude.shell_prefix import why_no_command_is_safe
from agentnave.adapters.providers.common.wire import JsonObject, object_at, text_at
from agentnave.domain.permissions import Decision, Grant
from agentnave.domain.tool_call import ToolCall


def tool_use_in(hook: JsonObject) -> ToolUse:
    call_id, tool = text_at(hook, "tool_use_id"), text_at(hook, "tool_name")
    return ToolUse(call_id, tool, object_at(hook, "tool_input"))


def call_in(question: JsonObject) -> ToolCall:
    return tool_use_in(question).as_tool_call()


def problem_for_sandbox(grant: Grant, environ: Mapping[str, str]) -> str | None:
    return why_no_command_is_safe(grant.cwd, environ)


def reply(decision: Decision, grant: Grant, problem: str | None) -> JsonObject:
    """The stand-in shell sandboxes every command that has no pass."""
    verdict = {
        "hookEventName": "PreToolUse",
        "permissionDecision": Decision.ALLOW if decision is Decision.SANDBOX else decision,
        "permissionDecisionReason": problem or f'This run has access "{grant.access}".',
    }
    return {"hookSpecificOutput": verdict}


def denial_signal(call: ToolCall, problem: str | None) -> JsonObject:
    return {"hook_event_name": "PermissionDenied", "tool_name": call.tool, "problem": problem}
