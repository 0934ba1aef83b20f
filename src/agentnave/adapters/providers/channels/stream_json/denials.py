"""Describes denied calls, once each, although a CLI mentions a denial in several places."""

from agentnave.adapters.providers.channels.stream_json.calls import ToolUse
from agentnave.domain.events import ToolDenied
from agentnave.domain.permissions import Grant, least_access

REMEMBERED_DENIALS = 1000


class Denials:
    def __init__(self, grant: Grant) -> None:
        self._grant = grant
        self._reported: dict[str, None] = {}
        """The ids of the denied calls, with the one mentioned last at the end."""

    def describe(self, call: ToolUse, *, by_user_settings: bool) -> ToolDenied | None:
        """None for a call that has been described before."""
        is_repeat = call.id in self._reported
        self.forget(call.id)
        if call.id:
            self._reported[call.id] = None
        if len(self._reported) > REMEMBERED_DENIALS:
            self.forget(next(iter(self._reported)))
        if is_repeat:
            return None
        least = None if by_user_settings else least_access(call.as_tool_call(), self._grant)
        return ToolDenied(call.tool or "unknown", call.subject, least, by_user_settings)

    def forget(self, call_id: str) -> None:
        self._reported.pop(call_id, None)
