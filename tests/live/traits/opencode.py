from tests.live.traits import Traits

TRAITS = Traits(
    config_files=(".config/opencode/opencode.json",),
    unknown_model="mock/no-such-model",
    unknown_session="ses_000000000000AAAAAAAAAAAAAA",
    reports_retries=False,
    reports_tokens=lambda requests: requests == 1,
    keeps_transcript=False,
    unconfigured_allows=frozenset({"write", "command"}),
)
