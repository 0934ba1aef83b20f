"""The direction that `team_memory` adds to a prompt. AgentNave itself never touches the file."""

from dataclasses import replace

from agentnave.domain.access import Access
from agentnave.domain.request import Request

_READ = "Before you start, read TEAM_MEMORY.md in the working directory, if it exists."
_UPDATE = (
    "Before you finish, add to it, briefly, what other agents will need: decisions, findings and "
    "work left. Create it if need be, and keep their notes."
)


def with_team_memory(request: Request) -> Request:
    direction = _READ if request.access is Access.READ_ONLY else f"{_READ} {_UPDATE}"
    return replace(request, prompt=f"{request.prompt}\n\n{direction}")
