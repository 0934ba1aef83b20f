"""The tool calls of Claude Code and CodeBuddy, which name their tools alike.

In both CLIs a user's allow rules outrank any permission mode. So below `full`, each driver has its
CLI ask about every call.
"""

from dataclasses import dataclass

from agentnave.adapters.providers.common.previews import preview_of
from agentnave.adapters.providers.common.sandbox import rewritten
from agentnave.adapters.providers.common.wire import JsonObject, json_text, list_at, text_at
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
_NEW_TEXT_KEYS = ("content", "new_string", "new_source")
_SUBJECT_KEYS = ("command", "file_path", "notebook_path", "url", "pattern", "description")


@dataclass(slots=True)
class ToolUse:
    """A call as the CLI states it. It is never changed; to freeze it would slow every call."""

    id: str
    tool: str
    input: JsonObject

    @property
    def subject(self) -> str:
        """The one field that says most about the call, for the event log."""
        for key in _SUBJECT_KEYS:
            if isinstance(found := self.input.get(key), str) and found:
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
        return ToolCall(
            *(self.tool, kind, detail, spelt_paths(paths), cli_objects),
            command=detail if kind is ToolKind.COMMAND else "",
            preview=self._preview if kind is ToolKind.EDIT else "",
        )

    @property
    def sandboxed_input(self) -> JsonObject:
        """The input of a shell call that runs this one's command in the sandbox."""
        return {**self.input, "command": rewritten(text_at(self.input, "command"))}

    @property
    def _preview(self) -> str:
        edits = list_at(self.input, "edits") or [self.input]
        return preview_of(
            (text_at(edit, "old_string"), "".join(text_at(edit, key) for key in _NEW_TEXT_KEYS))
            for edit in edits
        )
