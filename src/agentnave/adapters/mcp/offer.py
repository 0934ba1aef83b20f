"""Fits the tools' descriptions and the instructions to the settings and to this machine.

The early replies and the SDK's both come through here, so it imports neither pydantic nor the SDK.
"""

from collections.abc import Iterable, Mapping
from string import Template
from typing import Any

from agentnave.adapters.mcp.hidden import hidden_task_arguments, hidden_tools
from agentnave.adapters.mcp.instructions import instructions, providers_here
from agentnave.adapters.providers.registry import TUIS
from agentnave.domain.overview import Overview
from agentnave.domain.views import WINDOW_VIEWS, View
from agentnave.settings import Settings

Json = dict[str, Any]
_Changes = Mapping[str, Json | None]
"""For each named argument, keywords to add to its schema, or None if it is not offered."""

_WAIT_ARGUMENTS = ("wait_timeout_seconds", "background")
_NOT_IN_TERMINAL = ("remote", "output_schema")
_MOST_TASKS = 100
# Every task must have room in the reply, for its id or for enough of its error.
_CHARS_PER_TASK = 200

_ACCESS = (
    "read_only (to review) and edit (to change cwd) {commands}; ask: {approver} each command; "
    "full: anything; inherit (default): {inherit}. A resumed session keeps its level."
)
_YOU_APPROVE = {
    "approver": "you approve",
    "inherit": "the CLI's settings, which may deny edits or allow anything",
}
_USER_APPROVES = {"approver": "the user approves", "inherit": "as ask"}
_SANDBOXED = "run commands unasked, sandboxed"
_NOT_SANDBOXED = "run no commands here, except on codex"
_ALLOW_OR_DENY = (
    "Allow once, or deny, the action in snapshot.approval. Read its detail first: it runs on the "
    "user's machine. Then wait again."
)
_DENY_ONLY = (
    "Deny the action in snapshot.approval, then wait again. Only the user can allow it, and a wait "
    "asks them."
)
_RUNS_ARE_FORGOTTEN = " Finished runs are forgotten, so read their results first."


class Offer:
    def __init__(self, settings: Settings, overview: Overview) -> None:
        self.settings = settings
        self.instructions = instructions(settings.policy, settings.advice, overview)
        self._changes = _changes_by_tool(settings, overview)

    def hidden_arguments(self, tool: str) -> Mapping[str, str]:
        """Each with what the user would do to have it, or "" if this tool never takes it."""
        never = _NOT_IN_TERMINAL if tool == "start_terminal_agent" else ()
        remedies = hidden_task_arguments(self.settings)
        return {
            name: "" if name in never else remedies[name]
            for name, change in self._changes.get(tool, {}).items()
            if change is None
        }

    def tools(self, described: Iterable[Json]) -> list[Json]:
        """The entries of `tools/list`, from each `Tool.describe()`."""
        left_out, phrases = hidden_tools(self.settings), _phrases(self.settings)
        tools = {
            tool["name"]: _changed(tool, self._changes.get(tool["name"], {}))
            | {"description": Template(tool["description"]).substitute(phrases)}
            for tool in described
            if tool["name"] not in left_out
        }
        if batch := tools.get("start_agents"):
            task = _brief_task_schema(tools["start_agent"])
            tasks = {"items": task, "maxItems": most_tasks(self.settings)}
            tools["start_agents"] = _changed(batch, {"tasks": tasks, "defaults": task})
        return list(tools.values())


def most_tasks(settings: Settings) -> int:
    """How many tasks one call of `start_agents` may have."""
    return min(_MOST_TASKS, settings.max_output_chars // _CHARS_PER_TASK)


def _phrases(settings: Settings) -> Mapping[str, str]:
    person_approves = settings.policy.person_approves
    return {
        "on_approval": "follow hint" if person_approves else "call answer_agent first",
        "how_to_answer": _DENY_ONLY if person_approves else _ALLOW_OR_DENY,
        "restart_loss": "" if settings.state_dir else _RUNS_ARE_FORGOTTEN,
    }


def _changes_by_tool(settings: Settings, overview: Overview) -> Mapping[str, _Changes]:
    policy = settings.policy
    commands = _NOT_SANDBOXED if overview.no_sandbox else _SANDBOXED
    approvals = _USER_APPROVES if policy.person_approves else _YOU_APPROVE
    refused: Json = {"description": "Refused here."} if policy.person_approves else {}
    provider = {"enum": list(policy.providers)}
    remote = {"enum": sorted(settings.remote)} if settings.remote else None
    hidden_views = () if "terminal" in settings.toolsets else WINDOW_VIEWS
    task: dict[str, Json | None] = {
        "provider": provider | {"description": providers_here(policy, overview)},
        "access": {"description": _ACCESS.format(commands=commands, **approvals)},
        "network": refused,
        "extra_dirs": refused,
        "remote": remote,
        # The released schema lets a client send null for these two.
        "session_id": {"type": ["string", "null"]},
        "provider_options": {"type": ["object", "null"]},
        **dict.fromkeys(hidden_task_arguments(settings)),
    }
    in_terminal = {"provider": {"enum": list(TUIS)}, **dict.fromkeys(_NOT_IN_TERMINAL)}
    return {
        "start_agent": task,
        "start_terminal_agent": {**task, **in_terminal},
        "read_agent": {"view": {"enum": [view.value for view in View if view not in hidden_views]}},
        "list_providers": {"provider": provider},
        "list_sessions": {"provider": provider, "remote": remote},
    }


def _changed(tool: Json, changes: _Changes) -> Json:
    properties = {
        name: schema | change
        for name, schema in tool["inputSchema"]["properties"].items()
        if (change := changes.get(name, {})) is not None
    }
    return tool | {"inputSchema": tool["inputSchema"] | {"properties": properties}}


def _brief_task_schema(start_agent: Json) -> Json:
    """The arguments' names and types alone, since `start_agent` already describes them."""
    properties = {
        name: {key: value for key, value in schema.items() if key in ("type", "enum")}
        for name, schema in start_agent["inputSchema"]["properties"].items()
        if name not in _WAIT_ARGUMENTS
    }
    return {"type": "object", "properties": properties}
