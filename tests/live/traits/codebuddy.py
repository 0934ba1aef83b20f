from functools import partial

from tests.live.traits import Traits
from tests.live.traits.stream_json import loosen

TRAITS = Traits(
    config_files=(".codebuddy/settings.json", ".codebuddy/settings.local.json"),
    command_prompt="/compact",
    retried_status=None,
    loosen=partial(loosen, "codebuddy"),
)
