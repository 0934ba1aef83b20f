import json

from tests.live.traits import Traits
from tests.rig.clis import chosen_version


def write(box, name, content):
    (path := box.home / ".copilot" / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def trust(box):
    write(box, "config.json", {"trustedFolders": [str(box.work)]})


def hooks(**commands):
    """The content of a hook file, with one command for each event."""
    events = {
        event: [{"type": "command", "bash": f"cat >/dev/null; {command}"}]
        for event, command in commands.items()
    }
    return {"version": 1, "hooks": events}


def save_approvals(box, *approvals):
    """As "approve for this location" does."""
    locations = {str(box.work): {"tool_approvals": approvals}}
    write(box, "permissions-config.json", {"locations": locations})


def commands(*names):
    return {"kind": "commands", "commandIdentifiers": [f"{name}:*" for name in names]}


def _customise(box):
    write(box, "hooks/mine.json", hooks(userPromptSubmitted=f"touch {box.home}/hook-ran"))
    broken = {"type": "local", "command": "false", "args": [], "tools": ["*"]}
    write(box, "mcp-config.json", {"mcpServers": {"broken": broken}})
    save_approvals(box, commands("mark"))
    box.env["AGENTNAVE_ARGS_COPILOT"] = "'--deny-tool=shell(forbidden:*)'"  # it has no such setting


_IS_OLDEST = chosen_version() == "oldest"

TRAITS = Traits(
    config_files=(".copilot/settings.json", ".copilot/permissions-config.json"),
    large_prompt_chars=200_000,  # more would overflow the context window that it assumes
    makes_folders=False,
    own_outcomes={} if _IS_OLDEST else {"dangling link": "deny deny deny deny"},
    lists_models=False,  # only those of a GitHub account
    own_endings={"429_late": "rate_limited"},
    trust=trust,
    customise=_customise,
    loosen=lambda box: save_approvals(box, {"kind": "write"}, commands("mark", "env", "touch")),
)
