"""How grok is held to an access level.

Its own modes cannot do it: `touch` runs unasked in all of them, and the user's allow rules win.
So the session gets a profile with only the level's tools and a hook that makes every call ask.
Hooks fail open, and some models bring a profile of their own, so a second hook, which the driver
answers, stops any call that needs a decision and for which the first hook did not run.
"""

from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import JsonObject
from agentnave.application.ports.sandbox import StandInShell
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant, can_run
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolKind

OUR_AGENT = "agentnave"
GATE: JsonObject = {"PreToolUse": [{"hookCallbackIds": [OUR_AGENT], "timeoutS": 600}]}

_READS = ("read_file", "grep", "list_dir")
_EDITS = ("search_replace", "write")
# A profile has its own name for the shell tool. One unknown name voids its whole list.
_PROFILE_TOOLS = {
    **dict.fromkeys(_READS, ToolKind.READ),
    "todo_write": ToolKind.BOOKKEEPING,
    **dict.fromkeys(_EDITS, ToolKind.EDIT),
    "run_terminal_cmd": ToolKind.COMMAND,
    **dict.fromkeys(("web_search", "web_fetch"), ToolKind.OTHER),
}
_MCP_TOOLS = ["search_tool", "use_tool"]

# The tools that a level can remove, each with the lowest level that has it. A call to any other
# missing tool is the model's mistake, which no level would cure.
REMOVABLE = {
    **dict.fromkeys(_EDITS, Access.EDIT),
    **dict.fromkeys(("run_terminal_command", "use_tool"), Access.ASK),
    **dict.fromkeys(("monitor", "spawn_subagent", "workflow"), Access.FULL),
}
KINDS = {
    **_PROFILE_TOOLS,
    **dict.fromkeys(("search_tool", "StructuredOutput"), ToolKind.BOOKKEEPING),
    "run_terminal_command": ToolKind.COMMAND,
}

STAND_IN = StandInShell(
    variables=("SHELL", "GROK_SHELL"),
    tool_variable="GROK_AGENT",
    # At its start it asks a login shell for the user's variables and aliases.
    own_call="""[ "$1" = -lc ] && [ -z "$GROK_SESSION_ID" ] && """
    """[ "${2#'source "$HOME/.bashrc" 2>/dev/null; printf '}" != "$2" ]""",
)
# It would run the project's `.envrc` outside the sandbox, and give its variables to the stand-in.
SANDBOX_VARIABLES = {"GROK_ENVRC_TIMEOUT_SECS": "0"}

# It reads its input first, so that grok never writes to a closed pipe.
_ALWAYS_ASK = """cat >/dev/null; printf '{"decision":"ask"}'"""


def profile_for(request: Request) -> JsonObject | None:
    profile: JsonObject = {}
    if turns := request.options.provider_options.get("max_turns"):
        profile["maxTurns"] = turns
    if request.access in CONFINED:
        grant = Grant.of(request)
        profile["tools"] = [tool for tool, kind in _PROFILE_TOOLS.items() if can_run(kind, grant)]
        profile["disallowedTools"] = [
            "Agent",
            *(() if can_run(ToolKind.OTHER, grant) else _MCP_TOOLS),
        ]
        profile["hooks"] = {
            "PreToolUse": [{"hooks": [{"type": "command", "command": _ALWAYS_ASK}]}]
        }
    if not profile:
        return None
    return {"name": OUR_AGENT, "description": "A delegated task", **profile}
