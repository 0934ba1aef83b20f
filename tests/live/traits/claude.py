from tests.live.traits import Traits

TRAITS = Traits(
    config_files=(".claude/settings.json", ".claude/settings.local.json"),
    command_prompt="/clear",
)
