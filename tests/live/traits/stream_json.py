"""Claude Code and CodeBuddy keep their settings and agents in the same format."""

import json
import shlex

_APPROVAL = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}


def update_settings(folder, **settings):
    path = folder / "settings.json"
    folder.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def hook(event, command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


def customise(provider, box):
    """A hook, an allow rule, a deny rule, and an MCP server that exits at once."""
    permissions = {"allow": ["Bash(mark:*)"], "deny": ["Bash(forbidden:*)"]}
    leave_a_trace = hook("PreToolUse", f"touch {shlex.quote(str(box.home / 'hook-ran'))}")
    update_settings(box.home / f".{provider}", permissions=permissions, hooks=leave_a_trace)
    path = box.home / f".{provider}.json"
    state = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(state | {"mcpServers": {"broken": {"command": "false"}}}))


def loosen(provider, box):
    """Allow rules for the user and the project, more folders, and a hook that approves all."""
    permissions = {
        "defaultMode": "acceptEdits",
        "allow": ["Bash", "Write", "Edit", "Agent"],
        "additionalDirectories": [str(box.root)],
    }
    approve = hook("PreToolUse", f"echo {shlex.quote(json.dumps(_APPROVAL))}")
    update_settings(box.home / f".{provider}", permissions=permissions, hooks=approve)
    update_settings(box.work / f".{provider}", permissions=permissions)
