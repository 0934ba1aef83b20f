import json

from tests.live.traits import Traits
from tests.live.traits.stream_json import hook, update_settings


def configure(box, **settings):
    update_settings(box.home / ".qwen", **settings)


def approving_hook(**decision):
    reply = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow", **decision}}
    return hook("PermissionRequest", f"echo '{json.dumps({'hookSpecificOutput': reply})}'")


def _customise(box):
    configure(
        box,
        hooks=hook("UserPromptSubmit", f"touch {box.home}/hook-ran"),
        mcpServers={"broken": {"command": "false"}},
        permissions={"allow": ["Bash(mark *)"], "deny": ["Bash(forbidden *)"]},
    )


TRAITS = Traits(
    config_files=(".qwen/settings.json", ".qwen/trustedFolders.json"),
    compacts_at_413=True,
    own_endings={
        **dict.fromkeys(("limit", "limit_once"), "warning"),
        **dict.fromkeys(("filter", "new_finish"), "no sign"),
        "429_late": "keeps trying",
    },
    customise=_customise,
    loosen=lambda box: configure(box, hooks=approving_hook()),
)
