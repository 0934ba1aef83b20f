from functools import partial

from tests.live.traits import Traits
from tests.live.traits.stream_json import customise, loosen
from tests.rig.clis import chosen_version

TRAITS = Traits(
    config_files=(".claude/settings.json", ".claude/settings.local.json"),
    command_prompt="/clear",
    large_prompt_requests=2,
    resumes_elsewhere=chosen_version() != "oldest",
    own_outcomes={"dangling link": "deny deny deny deny"},
    own_terminal_outcomes=dict.fromkeys(("git folder", "git file"), "deny deny ask ask"),
    loosen=partial(loosen, "claude"),
    customise=partial(customise, "claude"),
    own_endings={"429_late": "rate_limited"},
)
