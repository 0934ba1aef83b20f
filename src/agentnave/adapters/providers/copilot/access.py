"""How Copilot is held to an access level.

It has no setting that makes it ask, so all that could keep it from asking is taken away: its
allow-all switches, and the approvals that the user has saved. A hook can approve a call too. Hooks
also carry the user's deny rules, so they stay, and a run that one could loosen is refused.
"""

import re

from agentnave.adapters.providers.common.sandbox import sandbox_for
from agentnave.application.ports.launcher import FolderCopy, LaunchSpec, Variable
from agentnave.application.ports.sandbox import StandInShell
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Grant, can_run
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolKind

LOOSENING_FLAGS = (
    *("--allow-all", "--yolo", "--allow-all-tools", "--allow-tool", "--assisted-approval"),
    *("--autopilot", "--mode", "--plan", "--available-tools", "--config-dir", "-C"),
)
ASKING_MODE = "https://agentclientprotocol.com/protocol/session-modes#agent"

# Which of the tools of one kind it offers depends on the model.
_TOOLS = {
    ToolKind.READ: ("view", "grep", "rg", "glob"),
    ToolKind.BOOKKEEPING: ("sql",),  # on the session's own database
    ToolKind.EDIT: ("create", "edit", "apply_patch"),
    ToolKind.COMMAND: ("bash", "read_bash", "stop_bash", "list_bash"),
}
_VARIABLES: dict[str, Variable] = {
    "COPILOT_ALLOW_ALL": "false",
    "COPILOT_ASSISTED_APPROVAL": "false",
    "COPILOT_HOME": FolderCopy(
        "~/.copilot", without=("permissions-config.json",), shared=("session-state",)
    ),
}

_STAND_IN = StandInShell(
    variables=("COPILOT_BASH_PATH",),
    tool_variable="",  # it keeps BASH_ENV from its commands
    own_call='[ -n "$COPILOT_PROJECT_DIR" ]',  # a hook
)
# Its commands would otherwise get the variables of a login shell, which may set the one for hooks.
_SANDBOX_VARIABLES = {"COPILOT_PROJECT_DIR": "", "COPILOT_DISABLE_LOGIN_SHELL_ENV": "1"}

_LOADED = re.compile(r"^\*\*Hooks\*\*$(.*)^\*\*Extensions\*\*$(.*)", re.MULTILINE | re.DOTALL)
_DECIDING_HOOK = re.compile(r"^.*(?:preToolUse|permissionRequest).*", re.MULTILINE | re.IGNORECASE)


def confined(spec: LaunchSpec, request: Request) -> LaunchSpec:
    grant = Grant.of(request)
    tools = (tool for kind, names in _TOOLS.items() if can_run(kind, grant) for tool in names)
    sandbox = sandbox_for(request, _STAND_IN)
    env = {**_VARIABLES, **(_SANDBOX_VARIABLES if sandbox else {})}
    return LaunchSpec((*spec.args, f"--available-tools={','.join(tools)}"), env, sandbox=sandbox)


def failure_for_hooks(report: str) -> Failure | None:
    """Reads the reply to `/env`. An extension can add hooks that the reply does not list."""
    if not (loaded := _LOADED.search(report)):
        return Failure(Reason.CLI_MISMATCH, "Copilot did not say which hooks it has loaded.")
    found = _DECIDING_HOOK.findall(loaded[1])
    if loaded[2].strip() != "No extensions loaded.":
        found.append(f"extensions: {loaded[2].strip()}")
    if not found:
        return None
    names = "; ".join(each.removeprefix("- ") for each in found)[:500]
    return Failure(
        Reason.PERMISSION_DENIED,
        f"This access level cannot hold, because Copilot lets these approve a call: {names}.",
        hint='Use access "read_only" or another provider, or ask the user to turn them off.',
    )
