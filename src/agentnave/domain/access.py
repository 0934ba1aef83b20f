"""How much a subagent may do. Each level is a ceiling: a provider may allow less, never more."""

from enum import StrEnum


class Access(StrEnum):
    READ_ONLY = "read_only"
    EDIT = "edit"
    ASK = "ask"
    FULL = "full"
    INHERIT = "inherit"

    def exceeds(self, other: "Access") -> bool:
        """`inherit` is whatever the user configured, so it is neither above nor below a level."""
        return self in LEVELS and other in LEVELS and LEVELS.index(self) > LEVELS.index(other)


LEVELS = (Access.READ_ONLY, Access.EDIT, Access.ASK, Access.FULL)
