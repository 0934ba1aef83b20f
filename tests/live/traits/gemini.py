from tests.live.traits import Traits

TRAITS = Traits(
    config_files=(".gemini/settings.json", ".gemini/trustedFolders.json"),
)
