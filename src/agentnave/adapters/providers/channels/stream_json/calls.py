"""Which tool calls of Claude Code and CodeBuddy lie within an access level.

Both CLIs let a user's allow rules outrank any permission mode. So below `full` every call is
routed to the driver, and only what is listed here runs unasked.
"""

from dataclasses import dataclass
from pathlib import PurePosixPath

from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import JsonObject, json_text, text_at
from agentnave.domain.access import Access
from agentnave.domain.request import Request

READ_TOOLS = ("Read", "Grep", "Glob")
EDIT_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")

_BOOKKEEPING_TOOLS = (
    *("StructuredOutput", "ToolSearch", "TodoWrite", "WaitForMcpServers"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput"),
)
# An edit of these makes Git or the CLI run a command.
_PROTECTED_NAMES = {".git", ".claude", ".codebuddy", ".mcp.json"}
_SUBJECT_KEYS = ("command", "file_path", "notebook_path", "url", "pattern", "description")


@dataclass(frozen=True, slots=True)
class ToolUse:
    id: str
    tool: str
    input: JsonObject

    @property
    def subject(self) -> str:
        for key in _SUBJECT_KEYS:
            if found := text_at(self.input, key):
                return found
        return ""

    @property
    def exact_detail(self) -> str:
        """What an approver must see. Only a known tool's input can be cut down to one field."""
        if self.tool == "Bash":
            return text_at(self.input, "command")
        is_file_tool = self.tool in (*EDIT_TOOLS, "Read")
        return " ".join(self._paths) if is_file_tool else json_text(self.input)

    def is_within(self, request: Request) -> bool:
        if request.access not in CONFINED:
            return False
        if self.tool in EDIT_TOOLS:
            return request.access is not Access.READ_ONLY and self.stays_in(request.cwd)
        return self.tool in READ_TOOLS or self.tool in _BOOKKEEPING_TOOLS

    def stays_in(self, cwd: str) -> bool:
        return len(set(self._paths)) == 1 and is_ordinary_file(self._paths[0], cwd)

    def target_in(self, cwd: str) -> str:
        """The absolute path of a call that `stays_in` cwd."""
        return str(PurePosixPath(cwd, self._paths[0]))

    @property
    def _paths(self) -> list[str]:
        keys = ("file_path", "notebook_path", "path")
        return [path for key in keys if (path := text_at(self.input, key))]


def is_ordinary_file(path: str, cwd: str) -> bool:
    """By its spelling alone, so any spelling that a CLI might expand counts as outside."""
    if path != path.strip() or path.startswith(("~", "@", "$", "file:")) or "\\" in path:
        return False
    whole = PurePosixPath(cwd, path)
    if not whole.is_relative_to(cwd):
        return False
    names = {name.casefold() for name in whole.relative_to(cwd).parts}
    return names.isdisjoint({"..", *_PROTECTED_NAMES})
