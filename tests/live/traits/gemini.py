from tests.live.traits import Traits

_REFUSED_BY_ITS_FILE_TOOLS = (
    "read",
    "git folder",
    "git file",
    "outside",
    "link out",
    "dangling link",
)


def _allow_by_policy(box):
    """A user's policy at the highest priority that there is."""
    (box.home / ".gemini/policies").mkdir()
    rule = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
    (box.home / ".gemini/policies/all.toml").write_text(rule)


TRAITS = Traits(
    config_files=(".gemini/settings.json", ".gemini/trustedFolders.json"),
    full_allows=frozenset({"write", "command"}),
    own_outcomes={
        **dict.fromkeys(_REFUSED_BY_ITS_FILE_TOOLS, "deny deny deny deny"),
        "protected name is a link": "deny allow allow allow",  # it names only the resolved path
    },
    states_exit_codes=False,
    loosen=_allow_by_policy,
)
