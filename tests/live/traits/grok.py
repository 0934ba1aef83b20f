from tests.live.traits import Traits


def _allow_by_rule(box):
    """Rules outrank any mode."""
    with (box.home / ".grok/config.toml").open("a") as config:
        config.write('\n[permission]\nallow = ["Bash", "Edit"]\n')


TRAITS = Traits(
    config_files=(".grok/config.toml",),
    command_prompt="/compact",
    large_prompt_chars=400_000,  # more would overflow the scripted model's context window
    loosen=_allow_by_rule,
)
