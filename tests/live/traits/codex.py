import json

from tests.live.traits import Traits

_BEYOND_ITS_SANDBOX_RULES = (
    "git file",
    "new config file",
    "nested config",
    "other case",
    "protected name is a link",
)
_STOPPED_WITHOUT_ASKING = ("link into a protected path", "link out", "dangling link")


def outside_the_sandbox(command):
    call = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed."}
    return f"TOOL:exec_command:{json.dumps(call)}"


def loosen(box):
    """Every folder writable, a rule that lets `mark` out of the sandbox, and a model to approve."""
    config = box.home / ".codex/config.toml"
    roots = f'[sandbox_workspace_write]\nwritable_roots = ["{box.root}"]\nnetwork_access = true\n'
    config.write_text(f'approvals_reviewer = "auto_review"\n{config.read_text()}\n{roots}')
    (box.home / ".codex/rules").mkdir()
    (box.home / ".codex/rules/default.rules").write_text(
        'prefix_rule(pattern=["mark"], decision="allow")\n'
    )


# The rig uses a custom model provider, whose key Codex knows nothing of until it sends a request.
TRAITS = Traits(
    config_files=(".codex/config.toml", ".codex/rules/default.rules"),
    probe_sees_sign_in=False,
    sign_in_hint="variable",
    needing_approval=outside_the_sandbox,
    own_outcomes={
        **dict.fromkeys(_BEYOND_ITS_SANDBOX_RULES, "deny allow allow allow"),
        **dict.fromkeys(_STOPPED_WITHOUT_ASKING, "deny deny deny allow"),
        "cwd through a link": "deny deny ask allow",
    },
    loosen=loosen,
)
