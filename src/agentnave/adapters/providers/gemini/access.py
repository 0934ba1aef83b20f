"""How Gemini CLI is held to an access level: by a policy file that lasts for one run."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.toml import toml_value
from agentnave.application.ports.launcher import Argument, PrivateFile
from agentnave.application.ports.sandbox import StandInShell
from agentnave.domain.access import LEVELS, Access
from agentnave.domain.permissions import Grant, can_run
from agentnave.domain.tool_call import ToolKind

_SHELL_TOOL = "run_shell_command"
_KINDS = {
    **dict.fromkeys(("write_file", "replace"), ToolKind.EDIT),
    _SHELL_TOOL: ToolKind.COMMAND,
    **dict.fromkeys(("web_fetch", "activate_skill", "discovered_tool_*"), ToolKind.OTHER),
}
# Leaving plan mode can switch to yolo, and a trusted server's tools run whatever a rule asks.
_NEVER = ["enter_plan_mode", "exit_plan_mode", "mcp_*"]


STAND_IN = StandInShell(
    variables=("PATH",),  # it always runs the `bash` that it finds there
    tool_variable="GEMINI_CLI",
    own_call='[ "$1" != -c ] || [ -n "$GEMINI_PROJECT_DIR" ]',  # a script, or a hook
    wrapping=r"(?:shopt -u [a-z ]+; )?_bgpids_file=[^\n]*\n\(\n  trap [^\n]*\n(.*)\n\)\n"
    r"__code=\$\?\nexit \$__code",
    # What a project may set: how to sign in, and which model to use.
    dotenv_names=r"(GEMINI|GOOGLE)_API_KEY|GOOGLE_(CLOUD|GENAI)_\w+|GEMINI_MODEL",
)
# A trusted folder's `.gemini/.env` adds every variable that is not set yet. Gemini's own sandbox
# would move it to a container, which has no stand-in.
SANDBOX_VARIABLES = {"GEMINI_PROJECT_DIR": "", "GEMINI_SANDBOX": "false"}
_IN_A_SHELL = re.compile(r"""\s*(?:\S*/)?(?:ba|z)?sh\s+-c\s+(?:'([^']*)'|"([^"\\]*)")\s*""")


def as_it_runs(command: str) -> str:
    """It takes `bash -c` off a command. With other quoting, the pass may fit no command."""
    found = _IN_A_SHELL.fullmatch(command)
    return (found[1] or found[2] or "") if found else command


def access_args(grant: Grant) -> tuple[Argument, ...]:
    access = grant.access
    if access is Access.INHERIT:
        return ()
    # An untrusted folder refuses the yolo mode.
    mode = "--skip-trust" if access is Access.FULL else "--approval-mode=default"
    # Naming any policy drops the user's own, so their folder is named again.
    policy = PrivateFile("access.toml", _policy(grant))
    folders = (f"--include-directories={folder}" for folder in grant.extra_dirs)
    return (mode, "--policy", policy, "--policy", "~/.gemini/policies", *folders)


def least_access_for(tool: str, grant: Grant) -> Access | None:
    """The lowest level whose policy does not deny the tool. None if no level's does."""
    allowing = (one for one in LEVELS if not is_denied_by_level(tool, replace(grant, access=one)))
    return None if (least := next(allowing)) is Access.READ_ONLY else least


def is_denied_by_level(tool: str, grant: Grant) -> bool:
    return grant.access in CONFINED and any(fnmatchcase(tool, name) for name in _denied_by(grant))


def _denied_by(grant: Grant) -> list[str]:
    return [*(tool for tool, kind in _KINDS.items() if not can_run(kind, grant)), *_NEVER]


def _policy(grant: Grant) -> str:
    # A subagent's questions never reach the client, and even yolo asks about build files.
    no_subagents = _rule("deny", ["invoke_agent"])
    if grant.access is Access.FULL:
        return no_subagents
    asked = [tool for tool, kind in _KINDS.items() if can_run(kind, grant)]
    denied = _denied_by(grant)
    # Without a pattern, a denied tool is removed and a call to it goes unreported, and a command
    # that looks harmless runs unasked.
    any_call = 'argsPattern = "."\n'
    rules = no_subagents + _rule("deny", denied, any_call)
    if grant.uses_sandbox and grant.access is not Access.ASK:
        # Every command is sandboxed, asked about or not, so the user's own rules can come first.
        asked.remove(_SHELL_TOOL)
        rules += _rule("ask_user", [_SHELL_TOOL], any_call, priority=0)
    return rules + _rule("ask_user", asked, any_call)


def _rule(decision: str, tools: list[str], condition: str = "", priority: int = 999) -> str:
    head = f'[[rule]]\ntoolName = {toml_value(tools)}\ndecision = "{decision}"\n'
    return f"{head}priority = {priority}\n{condition}" if tools else ""
