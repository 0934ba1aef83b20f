"""The variables that give one run of opencode its plugins and its access level."""

from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.scripts import shipped_script
from agentnave.adapters.providers.common.wire import JsonObject, json_text
from agentnave.application.ports.launcher import MergedJson, Variable
from agentnave.application.ports.sandbox import StandInShell
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant, can_run, decide
from agentnave.domain.tool_call import ToolCall, ToolKind

_PLUGIN = "OPENCODE_AGENTNAVE_PLUGIN"
_TERMINAL_PLUGIN = "OPENCODE_AGENTNAVE_TERMINAL_PLUGIN"
_ACCESS_PLUGIN = "OPENCODE_AGENTNAVE_ACCESS_PLUGIN"

# The last rule that matches wins. Edits and commands have rules of their own wherever they are,
# so `external_directory` opens reads alone.
_READS: JsonObject = {
    "read": {"*": "allow", "*.env": "ask", "*.env.*": "ask", "*.env.example": "allow"},
    **dict.fromkeys(("grep", "glob", "list", "todowrite", "skill", "external_directory"), "allow"),
}
# A subagent would follow its own permissions, not these.
_NEVER = dict.fromkeys(("task", "question", "plan_enter", "plan_exit"), "deny")

KINDS = {"edit": ToolKind.EDIT, "bash": ToolKind.COMMAND}
"""By the name of opencode's permission."""
STAND_IN = StandInShell(variables=("SHELL",), tool_variable="OPENCODE_AGENTNAVE_TOOL")
COMMAND_PREFIX = "true; "
"""Under `ask`, the plugin puts this before a command that has a redirection."""


def agent_for(access: Access) -> str:
    return f"agentnave-{access}"


def environment(grant: Grant, *, in_terminal: bool = False) -> dict[str, Variable]:
    access = grant.access
    env: dict[str, Variable] = {
        _PLUGIN: shipped_script("opencode", "plugin.js"),
        "OPENCODE_AGENTNAVE_ACCESS": access,
        # A subagent's requests never reach the driver, so the plugin gets their answer in advance.
        "OPENCODE_AGENTNAVE_SUBAGENTS": decide(ToolCall("task", ToolKind.OTHER), grant),
        # With any plugin, it first waits for its own `npm install`, which retries for over a
        # minute when offline. The plugin keeps this variable from the model's commands.
        "npm_config_fetch_retries": "0",
        "OPENCODE_PURE": "0",
    }
    # Without this, a refusal leaves no answer.
    config: JsonObject = {"experimental": {"continue_loop_on_deny": True}}
    plugins = [_PLUGIN]
    if in_terminal:
        env[_TERMINAL_PLUGIN] = shipped_script("opencode", "tui_plugin.js")  # it imports the other
        plugins = [_TERMINAL_PLUGIN]
    elif access not in CONFINED:
        del env["OPENCODE_PURE"]  # the user's choice stands where no level depends on a plugin
    if access in CONFINED:
        # Global rules would lose to an agent's own. This agent exists in this process alone, so
        # a later resume cannot fall back into it. It may do nothing until the plugin has run.
        agent = agent_for(access)
        config["agent"] = {agent: {"mode": "primary", "permission": {"*": "deny"}}}
        plugins.append(_ACCESS_PLUGIN)
        rules = {"agent": agent, "level": _permissions(grant), "sandbox": grant.uses_sandbox}
        env |= {
            _ACCESS_PLUGIN: shipped_script("opencode", "access_plugin.js"),
            "OPENCODE_AGENTNAVE_RULES": json_text(rules),
            # A project's plugins, tools and MCP servers are programs that would start unasked.
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        }
    if grant.uses_sandbox:
        config["shell"] = "{env:SHELL}"  # in place of one that the user has configured
    config["plugin"] = [f"{{env:{name}}}" for name in plugins]
    return {**env, "OPENCODE_CONFIG_CONTENT": MergedJson(config)}


def _permissions(grant: Grant) -> JsonObject:
    """opencode asks about each tool that can run at this level, and offers no other."""
    if can_run(ToolKind.OTHER, grant):
        return {"*": "ask", **_READS, **_NEVER}
    asked = {tool: "ask" for tool, kind in KINDS.items() if can_run(kind, grant)}
    return {"*": "deny", **_READS, **asked}
