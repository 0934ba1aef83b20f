import json

from tests.live.traits import Traits


def outside_the_sandbox(command):
    call = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed."}
    return f"TOOL:exec_command:{json.dumps(call)}"


TRAITS = Traits(
    config_files=(".codex/config.toml",),
    needing_approval=outside_the_sandbox,
)
