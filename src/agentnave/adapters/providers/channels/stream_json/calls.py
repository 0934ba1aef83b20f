"""The tool calls of Claude Code and CodeBuddy, which name their tools alike.

In both CLIs a user's allow rules outrank any permission mode. So below `full`, each driver has its
CLI ask about every call.
"""

from dataclasses import dataclass

from agentnave.adapters.providers.common.wire import JsonObject, json_text, text_at
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths

READ_TOOLS = ("Read", "Grep", "Glob")
EDIT_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
SHELL_TOOL = "Bash"

_BOOKKEEPING_TOOLS = (
    *("StructuredOutput", "ToolSearch", "TodoWrite", "WaitForMcpServers"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput"),
)
KINDS = {
    **dict.fromkeys(READ_TOOLS, ToolKind.READ),
    **dict.fromkeys(EDIT_TOOLS, ToolKind.EDIT),
    **dict.fromkeys(_BOOKKEEPING_TOOLS, ToolKind.BOOKKEEPING),
    SHELL_TOOL: ToolKind.COMMAND,
}
_PATH_KEYS = ("file_path", "notebook_path", "path")
_SUBJECT_KEYS = ("command", "file_path", "notebook_path", "url", "pattern", "description")


@dataclass(frozen=True, slots=True)
class ToolUse:
    """A call as the CLI states it."""

    id: str
    tool: str
    input: JsonObject

    @property
    def subject(self) -> str:
        """The one field that says most about the call, for the event log."""
        for key in _SUBJECT_KEYS:
            if found := text_at(self.input, key):
                return found
        return ""

    def as_tool_call(self, *, cli_objects: bool = False) -> ToolCall:
        """Only a known tool's detail can be cut down to one field of its input."""
        paths: list[str] = []
        if self.tool == SHELL_TOOL:
            detail = text_at(self.input, "command")
        elif self.tool in (*EDIT_TOOLS, "Read"):
            paths = [path for key in _PATH_KEYS if (path := text_at(self.input, key))]
            detail = " ".join(paths)
        else:
            detail = json_text(self.input)
        kind = KINDS.get(self.tool, ToolKind.OTHER)
        return ToolCall(self.tool, kind, detail, spelt_paths(paths), cli_objects)
