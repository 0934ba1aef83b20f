"""The tools and arguments that the settings leave out, and what would turn each on.

Start-up imports this before its first reply.
"""

from collections.abc import Iterable, Mapping

from agentnave.settings import Settings

_TOOLSETS = {
    "team": ("start_agents", "post_message", "read_messages", "replace_in_file", "list_sessions"),
    "terminal": ("start_terminal_agent", "watch_agent", "press_keys", "restart_host"),
    "workspace": ("resolve_changes",),
}
_ADD_TOOLSET = "add {} to AGENTNAVE_TOOLSETS"
_SET_JOURNAL = "set AGENTNAVE_STATE_DIR"


def hidden_task_arguments(settings: Settings) -> Mapping[str, str]:
    """Each with what the user would do to have it."""
    needs = {
        "remote": (settings.remote, "set AGENTNAVE_REMOTE_<NAME>"),
        "team_memory": ("team" in settings.toolsets, _ADD_TOOLSET.format("team")),
        "isolate": ("workspace" in settings.toolsets, _ADD_TOOLSET.format("workspace")),
        "detach": (settings.state_dir, _SET_JOURNAL),
    }
    return {name: remedy for name, (is_met, remedy) in needs.items() if not is_met}


def hidden_tools(settings: Settings) -> Mapping[str, str]:
    """Each with the first thing that the user would do to have it."""
    needs = {
        "prune_agents": (settings.state_dir, _SET_JOURNAL),
        "restart_host": (settings.host_command, "set AGENTNAVE_HOST_COMMAND"),
    }
    return {tool: remedy for tool, (is_met, remedy) in needs.items() if not is_met} | {
        tool: _ADD_TOOLSET.format(name)
        for name in _TOOLSETS.keys() - settings.toolsets
        for tool in _TOOLSETS[name]
    }


def how_to_have(names: Iterable[str], hidden: Mapping[str, str]) -> str:
    """Sentences to append to a refusal, for those of the names that a setting turns on."""
    return "".join(
        f". For {name}, ask the user to {hidden[name]}" for name in names if hidden.get(name)
    )
