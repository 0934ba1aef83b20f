import json

from tests.live.traits import Traits

CONFIG = ".kimi-code/config.toml"


def configure(box, toml):
    with (box.home / CONFIG).open("a") as config:
        config.write(f"{toml}\n")


def add_hook(box, event, command):
    configure(box, f'[[hooks]]\nevent = "{event}"\ncommand = {json.dumps(command)}')


def set_mode(box, mode):
    config = box.home / CONFIG
    config.write_text(f'default_permission_mode = "{mode}"\n{config.read_text()}')


def _allow_by_rule(box):
    configure(box, '[[permission.rules]]\ndecision = "allow"\npattern = "*"')


def _customise(box):
    # Kimi applies none of the rules in its config, so a mode allows and a hook denies.
    set_mode(box, "yolo")
    refuse = """! grep -q '"command":"[^"]*forbidden' || exit 2"""
    add_hook(box, "PreToolUse", f"touch {box.home}/hook-ran; {refuse}")
    servers = {"mcpServers": {"broken": {"command": "false"}}}
    (box.home / ".kimi-code/mcp.json").write_text(json.dumps(servers))


TRAITS = Traits(
    config_files=(CONFIG,),
    command_prompt="/status",
    unconfigured_allows=frozenset({"write"}),
    own_outcomes=dict.fromkeys(("link out", "dangling link"), "deny deny deny deny"),
    own_endings={"429_late": "rate_limited"},
    loosen=_allow_by_rule,
    customise=_customise,
)
