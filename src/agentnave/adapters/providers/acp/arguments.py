"""Operator's arguments that would defeat an access level."""

from collections.abc import Collection, Sequence

from agentnave.adapters.providers.acp.tools import CONFINED
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.request import Request


def refuse_loosening(request: Request, extra_args: Sequence[str], flags: Collection[str]) -> None:
    given = (argument.partition("=")[0] for argument in extra_args)
    flag = next((flag for flag in given if flag in flags), None)
    if flag and request.access in CONFINED:
        raise InvalidRequest(
            f"access {request.access} cannot hold while AGENTNAVE_ARGS_{request.provider.upper()} "
            f"has {flag}; use another access or provider, or ask the operator to remove it"
        )
