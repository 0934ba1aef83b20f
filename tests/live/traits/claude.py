from functools import partial

from tests.live.traits import Traits
from tests.live.traits.stream_json import loosen

TRAITS = Traits(
    config_files=(".claude/settings.json", ".claude/settings.local.json"),
    command_prompt="/clear",
    large_prompt_requests=2,
    loosen=partial(loosen, "claude"),
)
