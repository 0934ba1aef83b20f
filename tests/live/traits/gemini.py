from tests.live.traits import Traits


def _allow_by_policy(box):
    """A user's policy at the highest priority that there is."""
    (box.home / ".gemini/policies").mkdir()
    rule = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
    (box.home / ".gemini/policies/all.toml").write_text(rule)


TRAITS = Traits(
    config_files=(".gemini/settings.json", ".gemini/trustedFolders.json"),
    full_allows=frozenset({"write", "command"}),
    loosen=_allow_by_policy,
)
