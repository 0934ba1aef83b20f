"""The access levels, as most CLIs can honour them."""

from collections.abc import Mapping

from agentnave.domain.access import Access
from agentnave.domain.provider import Commands

CONFINED = (Access.READ_ONLY, Access.EDIT, Access.ASK)
"""The levels that must hold against whatever the user has configured."""

EVERY_LEVEL: Mapping[Access, Commands] = {
    Access.READ_ONLY: Commands.SANDBOXED,
    Access.EDIT: Commands.SANDBOXED,
    Access.ASK: Commands.ON_APPROVAL,
    Access.FULL: Commands.ALWAYS,
    Access.INHERIT: Commands.AS_CONFIGURED,
}
