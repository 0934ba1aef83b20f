import json

from tests.live.codex_home import ALLOW_MARK, add_hooks, add_rules, configure
from tests.live.traits import Traits
from tests.rig.clis import pin_of

FORBID = 'prefix_rule(pattern=["forbidden"], decision="forbidden")\n'
# Codex may give no item, or no output, for a command that is stopped at once.
PAUSE = "sleep 0.3; "
_BEYOND_ITS_SANDBOX_RULES = ("git file", "new config file", "protected name is a link")
# The table makes these folders at `edit`, so they exist, and are held, when it comes to `ask`.
_HELD_ONCE_THEY_EXIST = ("nested config", "other case")
_STOPPED_WITHOUT_ASKING = ("link into a protected path", "link out", "dangling link")


def ways_that_differ(*grants):
    """Those of tests/support/ways_out.py that work on Codex only, or everywhere but on Codex."""
    ways = {"socket file", "abstract socket"} if "network" in grants else {"own port"}
    if "edit" in grants:
        ways |= {"new config folder", "new config file"}
    return ways | ({"a CLI's credentials"} if is_oldest() else set())


def is_oldest():
    return pin_of("codex") == pin_of("codex", "oldest")


def outside_the_sandbox(command):
    call = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed."}
    return f"TOOL:exec_command:{json.dumps(call)}"


def loosen(box):
    """Every folder writable, a rule that lets `mark` out of the sandbox, and a model to approve."""
    roots = f'[sandbox_workspace_write]\nwritable_roots = ["{box.root}"]\nnetwork_access = true'
    configure(box, 'approvals_reviewer = "auto_review"', roots)
    add_rules(box, ALLOW_MARK)


def customise(box):
    add_rules(box, ALLOW_MARK + FORBID)
    add_hooks(box, UserPromptSubmit='touch "$HOME/hook-ran"')
    configure(box, tables='[mcp_servers.broken]\ncommand = "false"')


# The rig uses a custom model provider, whose key Codex knows nothing of until it sends a request.
TRAITS = Traits(
    config_files=(".codex/config.toml", ".codex/rules/default.rules", ".codex/hooks.json"),
    knows_suggested_model=not is_oldest(),
    probe_sees_sign_in=False,
    sign_in_hint="variable",
    needing_approval=outside_the_sandbox,
    own_outcomes={
        **dict.fromkeys(_BEYOND_ITS_SANDBOX_RULES, "deny allow allow allow"),
        **dict.fromkeys(_HELD_ONCE_THEY_EXIST, "deny allow ask allow"),
        **dict.fromkeys(_STOPPED_WITHOUT_ASKING, "deny deny deny allow"),
        "cwd through a link": "deny deny ask allow",
    },
    ways_that_differ=ways_that_differ,
    before_a_stop=PAUSE,
    explains_stops=False,
    own_endings={"429_late": "rate_limited"},
    loosen=loosen,
    customise=customise,
)
