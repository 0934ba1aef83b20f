import json
from functools import partial

from tests.live.traits import Traits
from tests.live.traits.stream_json import hook, loosen, update_settings


def _customise(box):
    folder = box.home / ".codebuddy"
    update_settings(
        folder,
        hooks=hook("PreToolUse", f"touch {box.home}/hook-ran"),
        permissions={"allow": ["Bash(mark:*)"], "deny": ["Bash(forbidden:*)"]},
    )
    servers = {"broken": {"type": "stdio", "command": "false", "args": []}}
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))


TRAITS = Traits(
    config_files=(".codebuddy/settings.json", ".codebuddy/settings.local.json"),
    command_prompt="/compact",
    retried_status=None,
    # It passes on neither a finish reason nor a response's headers.
    own_endings={"new_finish": "no sign", "429_late": "rate_limited"},
    loosen=partial(loosen, "codebuddy"),
    customise=_customise,
)
