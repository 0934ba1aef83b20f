from tests.live.traits import Traits

TRAITS = Traits(
    config_files=(".codebuddy/settings.json", ".codebuddy/settings.local.json"),
    command_prompt="/clear",
    retried_status=None,
)
