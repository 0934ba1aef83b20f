"""The arguments, variables and settings with which Qwen Code starts."""

from collections.abc import Sequence

from agentnave.adapters.providers.common.wire import JsonObject, json_text
from agentnave.adapters.providers.qwen import guard
from agentnave.application.ports.launcher import LaunchSpec, PrivateFile, Variable
from agentnave.application.ports.sandbox import StandInShell

STAND_IN = StandInShell(
    variables=("PATH",),  # it always runs the `bash` that it finds there
    tool_variable="QWEN_CODE",
    # A script, or a hook.
    own_call='[ "$1" != -c ] || { [ -z "$QWEN_CODE" ] && [ -n "$QWEN_PROJECT_DIR" ]; }',
)
# Its own sandbox would move it to a container, which has no stand-in.
SANDBOX_VARIABLES = {"QWEN_SANDBOX": "false"}

# These work on after the turn, wait for a person, or change the mode or the directory.
_NEVER = (
    "agent,workflow,create_sub_session,send_message,list_agents,monitor,ask_user_question,"
    "enter_plan_mode,exit_plan_mode,enter_worktree,exit_worktree"
)
LEVEL_ARGS = ("--approval-mode=default", f"--exclude-tools={_NEVER}")
"""For every level but `inherit`."""

# Each of these would make model requests, or begin turns, that are no part of the task.
_SETTINGS: JsonObject = {
    "memory": {"enableManagedAutoMemory": False, "enableAutoSkill": False},
    "ui": {"enableFollowupSuggestions": False},
    "experimental": {"cron": False},
    "agents": {"crossSessionMessaging": False},
}
_CONFINING_SETTINGS: JsonObject = {
    # It trusts every folder by default, and then runs the hooks and obeys the `.env` found there.
    "security": {"folderTrust": {"enabled": True}},
    "ide": {"enabled": False},  # an editor can vouch for a folder
    # For this it changes the text of a command, and runs Git itself.
    "general": {"gitCoAuthor": {"commit": False, "pr": False}},
    "tools": {"codeModeOnly": False},
}
_CONFINING_VARIABLES: dict[str, Variable] = {
    **guard.VARIABLES,
    "QWEN_CODE_TRUSTED_FOLDERS_PATH": PrivateFile("trustedFolders.json", "{}"),
    "QWEN_CODE_SIMPLE": "0",  # bare mode reads no settings
}
_SYSTEM_FOLDERS = ("/etc/qwen-code", "/Library/Application Support/QwenCode")
_SYSTEM, _DEFAULTS = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"


def spec_for(args: Sequence[str], *, is_confined: bool) -> LaunchSpec:
    settings = {**_SETTINGS, **(_CONFINING_SETTINGS if is_confined else {})}
    # It looks for the system's defaults beside the system's settings, so both files move.
    defaults = f"${_DEFAULTS}", f"${_SYSTEM}/../system-defaults.json"
    variables: dict[str, Variable] = {
        _SYSTEM: _system_file("settings.json", settings, f"${_SYSTEM}"),
        _DEFAULTS: _system_file("system-defaults.json", {}, *defaults),
        "OPENAI_LOG": "info",  # the only sign of a retry
        **(_CONFINING_VARIABLES if is_confined else {}),
    }
    return LaunchSpec(("--acp", *args), variables)


def _system_file(name: str, settings: JsonObject, *moved_to: str) -> PrivateFile:
    usual = (f"{folder}/{name}" for folder in _SYSTEM_FOLDERS)
    return PrivateFile(name, json_text(settings), merged_into=(*moved_to, *usual))
