"""How Gemini CLI is held to an access level: by a policy file that lasts for one run."""

from fnmatch import fnmatchcase

from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.toml import toml_value
from agentnave.application.ports.launcher import Argument, PrivateFile
from agentnave.domain.access import Access
from agentnave.domain.permissions import can_run
from agentnave.domain.tool_call import ToolKind

_KINDS = {
    **dict.fromkeys(("write_file", "replace"), ToolKind.EDIT),
    "run_shell_command": ToolKind.COMMAND,
    **dict.fromkeys(("web_fetch", "activate_skill", "discovered_tool_*"), ToolKind.OTHER),
}
# Leaving plan mode can switch to yolo, and a trusted server's tools run whatever a rule asks.
_NEVER = ["enter_plan_mode", "exit_plan_mode", "mcp_*"]


def access_args(access: Access) -> tuple[Argument, ...]:
    if access is Access.INHERIT:
        return ()
    # An untrusted folder refuses the yolo mode.
    mode = "--skip-trust" if access is Access.FULL else "--approval-mode=default"
    # Naming any policy drops the user's own, so their folder is named again.
    policy = PrivateFile("access.toml", _policy(access))
    return (mode, "--policy", policy, "--policy", "~/.gemini/policies")


def least_access_for(tool: str) -> Access | None:
    """The lowest level whose policy does not deny the tool. None if no level's does."""
    if not is_denied_by_level(tool, Access.READ_ONLY):
        return None
    return next((level for level in CONFINED if not is_denied_by_level(tool, level)), Access.FULL)


def is_denied_by_level(tool: str, access: Access) -> bool:
    return access in CONFINED and any(fnmatchcase(tool, name) for name in _denied_at(access))


def _denied_at(access: Access) -> list[str]:
    return [*(tool for tool, kind in _KINDS.items() if not can_run(kind, access)), *_NEVER]


def _policy(access: Access) -> str:
    # A subagent's questions never reach the client, and even yolo asks about build files.
    no_subagents = _rule("deny", ["invoke_agent"])
    if access is Access.FULL:
        return no_subagents
    asked = [tool for tool, kind in _KINDS.items() if can_run(kind, access)]
    denied = _denied_at(access)
    # Without a pattern, a denied tool is removed and a call to it goes unreported, and a command
    # that looks harmless runs unasked.
    any_call = 'argsPattern = "."\n'
    return no_subagents + _rule("deny", denied, any_call) + _rule("ask_user", asked, any_call)


def _rule(decision: str, tools: list[str], condition: str = "") -> str:
    head = f'[[rule]]\ntoolName = {toml_value(tools)}\ndecision = "{decision}"\npriority = 999\n'
    return head + condition if tools else ""
