from tests.live.traits import Traits

TRAITS = Traits(
    config_files=(".grok/config.toml",),
    command_prompt="/compact",
    large_prompt_chars=200_000,
)
