import json

from tests.live.traits import Traits


def configure(box, toml):
    with (box.home / ".grok/config.toml").open("a") as config:
        config.write(f"\n{toml}\n")


def add_hook(folder, event, command):
    """`folder` is a HOME or a repository."""
    hooks = folder / ".grok/hooks"
    hooks.mkdir(parents=True, exist_ok=True)
    handler = {"type": "command", "command": f"cat >/dev/null; {command}"}
    (hooks / "mine.json").write_text(json.dumps({"hooks": {event: [{"hooks": [handler]}]}}))


def _allow_by_rule(box):
    """Rules outrank any mode."""
    configure(box, '[permission]\nallow = ["Bash", "Edit"]')


def _customise(box):
    add_hook(box.home, "UserPromptSubmit", f"touch {box.home}/hook-ran")
    configure(box, '[permission]\nallow = ["Bash(mark *)"]\ndeny = ["Bash(forbidden *)"]')
    configure(box, '[mcp_servers.broken]\ncommand = "false"')


TRAITS = Traits(
    config_files=(".grok/config.toml",),
    command_prompt="/compact",
    large_prompt_chars=400_000,  # more would overflow the scripted model's context window
    own_endings={"429_late": "rate_limited"},
    loosen=_allow_by_rule,
    customise=_customise,
)
