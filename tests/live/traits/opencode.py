import json

from tests.live.traits import Traits


def _allow_by_agent(box):
    """An agent's own permissions outrank the global ones."""
    path = box.home / ".config/opencode/opencode.json"
    agents = {name: {"permission": {"*": "allow"}} for name in ("build", "general")}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"agent": agents}))


TRAITS = Traits(
    config_files=(".config/opencode/opencode.json",),
    unknown_model="mock/no-such-model",
    unknown_session="ses_000000000000AAAAAAAAAAAAAA",
    keeps_transcript=False,
    unconfigured_allows=frozenset({"write", "command"}),
    # It repeats a 429 or a 500 for over a minute, and cannot be told not to.
    api_errors={401: "not_signed_in", 404: "model_not_found"},
    loosen=_allow_by_agent,
)
