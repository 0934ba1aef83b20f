"""How grok is held to an access level.

Its own modes cannot do it: `touch` runs unasked in all of them, and the user's allow rules win.
So the session gets a profile with only the level's tools and a hook that makes every call ask.
Hooks fail open, and some models bring a profile of their own, so a gate on our side also stops
any call for which that hook did not run.
"""

import shlex

from agentnave.adapters.providers.common.wire import JsonObject
from agentnave.domain.access import Access
from agentnave.domain.request import Request

OUR_AGENT = "agentnave"
GATE: JsonObject = {"PreToolUse": [{"hookCallbackIds": [OUR_AGENT], "timeoutS": 600}]}

_READS = ("read_file", "grep", "list_dir", "todo_write")
_EDITS = ("search_replace", "write")
# A profile has its own name for the shell tool. One unknown name voids its whole list.
_ACTIONS = ("run_terminal_cmd", "web_search", "web_fetch")
_TOOLS = {
    Access.READ_ONLY: _READS,
    Access.EDIT: _READS + _EDITS,
    Access.ASK: _READS + _EDITS + _ACTIONS,
}
_MCP_TOOLS = ["search_tool", "use_tool"]

# A call to any other missing tool is a slip of the model's, which no access level would cure.
REMOVABLE = frozenset(
    {*_EDITS, "run_terminal_command", "monitor", "spawn_subagent", "workflow", "use_tool"}
)
HARMLESS = frozenset({*_READS, "search_tool", "StructuredOutput"})

# Asks, and gives as its reason the file's path if no part of that is a link.
_HOOK = r"""
p=$(sed -n 's/.*"file_path":"\([^"\\]*\)".*/\1/p')
cd CWD 2>/dev/null || p=
q=$p
while [ ! -L "$q" ] && [ "$q" != "$(dirname -- "$q")" ]; do q=$(dirname -- "$q"); done
[ -L "$q" ] && p=
printf '{"decision":"ask","reason":"<%s>"}' "$p"
"""


def link_free(path: str) -> str:
    """The hook's reason for a path that it found free of links."""
    return f"<{path}>"


def profile_for(request: Request) -> JsonObject | None:
    profile: JsonObject = {}
    if turns := request.options.provider_options.get("max_turns"):
        profile["maxTurns"] = turns
    if tools := _TOOLS.get(request.access):
        script = _HOOK.strip().replace("CWD", shlex.quote(request.cwd))
        profile["tools"] = list(tools)
        profile["disallowedTools"] = [
            "Agent",
            *(() if request.access is Access.ASK else _MCP_TOOLS),
        ]
        profile["hooks"] = {"PreToolUse": [{"hooks": [{"type": "command", "command": script}]}]}
    if not profile:
        return None
    return {"name": OUR_AGENT, "description": "A delegated task", **profile}
