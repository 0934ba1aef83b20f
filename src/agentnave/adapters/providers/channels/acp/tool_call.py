"""One ACP tool call, pieced together from the messages that mention it."""

import posixpath
import shlex
from dataclasses import dataclass

from agentnave.adapters.providers.common.previews import preview_of
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    json_text,
    list_at,
    object_at,
    parse_object,
    text_at,
)
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths

ENDED = ("completed", "failed")

_KEPT_CHARS = 64 * 1024
_PATH_ARGUMENTS = ("file_path", "target_file")
_COMMAND_ARGUMENTS = ("command", "CommandLine", "cmd")
# An agent's own word that a tool only reads is not enough: a driver must know the tool.
_KINDS = {"edit": ToolKind.EDIT, "execute": ToolKind.COMMAND}


@dataclass(slots=True)
class AcpToolCall:
    id: str
    name: str
    kind: str = ""
    title: str = ""
    command: str = ""
    is_command_list: bool = False
    """`command` numbers several commands, each of which gets a shell of its own."""
    arguments: str = ""
    paths: tuple[str, ...] = ()
    preview: str = ""
    announced: bool = False
    asked: bool = False
    allowed: bool = False
    """Its latest request was granted."""
    denied: bool = False
    has_raw_input: bool = False
    is_aside: bool = False
    """It is a subagent's."""

    def absorb(self, update: JsonObject) -> None:
        """Takes in an update. A field that the update leaves out keeps its value."""
        given = object_at(update, "rawInput")
        self.has_raw_input |= bool(given)
        if not (self.has_raw_input or self.asked or update.get("status") in ENDED):
            given = _arguments_in_text(update)
        places = (*list_at(update, "locations"), *list_at(update, "content"))
        named = [text_at(given, key) for key in _PATH_ARGUMENTS]
        if (text_at(update, "kind") or self.kind) == "edit":
            named.append(text_at(given, "path"))
        paths = dict.fromkeys(filter(None, (*named, *(text_at(p, "path") for p in places))))
        self.kind = text_at(update, "kind") or self.kind
        self.title = text_at(update, "title") or self.title
        if commands := _commands_in(given):
            self.is_command_list = len(commands) > 1
            numbered = (f"[{number}] {one}" for number, one in enumerate(commands, start=1))
            self.command = "\n".join(numbered if self.is_command_list else commands)
        self.paths = tuple(paths) or self.paths
        self.preview = preview_of(_changes_in(update, given))[:_KEPT_CHARS] or self.preview
        is_told_otherwise = self.command or (self.paths and self.kind != "execute")
        if given and (self.kind == "other" or not is_told_otherwise):
            self.arguments = json_text(given)[:_KEPT_CHARS]

    def subject(self, cwd: str) -> str:
        """The command or the paths; for any other tool, its arguments; failing that, its title."""
        if self.kind == "execute":
            return self.command or self.title
        if self.kind == "other" and self.arguments:
            return self.arguments
        paths = dict.fromkeys(posixpath.join(cwd, path) for path in self.paths)
        return self.command or "\n".join(paths) or self.arguments or self.title

    def as_tool_call(self, cwd: str) -> ToolCall:
        """The agent is taken to ask for its own reasons, unless its driver knows better."""
        detail = self.subject(cwd)
        if self.kind == "execute" and not self.command:
            # A title may be a summary, or be cut short.
            clues = " ".join(filter(None, (self.title, self.arguments))) or "nothing"
            detail = f"The exact command is unknown. The agent says only: {clues}"
        kind = _KINDS.get(self.kind, ToolKind.OTHER)
        return ToolCall(
            *(self.name, kind, detail, spelt_paths(self.paths)),
            cli_objects=True,
            command=self.command if kind is ToolKind.COMMAND and not self.is_command_list else "",
            preview=self.preview,
        )


def _changes_in(update: JsonObject, arguments: JsonObject) -> list[tuple[str, str]]:
    """The old and new texts of an edit: from the protocol's diffs, or else from its arguments."""
    diffs = (part for part in list_at(update, "content") if text_at(part, "type") == "diff")
    changes = [(text_at(diff, "oldText"), text_at(diff, "newText")) for diff in diffs]
    new_text = text_at(arguments, "new_string") or text_at(arguments, "content")
    return changes or [(text_at(arguments, "old_string"), new_text)]


def _commands_in(arguments: JsonObject) -> list[str]:
    """Empty unless every command is known."""
    if command := _command_in(arguments):
        return [command]
    listed = list_at(arguments, "commands")
    commands = [text_at(one) or _command_in(object_at(one)) for one in listed]
    return commands if all(commands) else []


def _command_in(arguments: JsonObject) -> str:
    """The protocol gives a tool's arguments no fixed shape."""
    for key in _COMMAND_ARGUMENTS:
        if command := text_at(arguments, key) or _shell_words(arguments, key):
            return f"{command} {_shell_words(arguments, 'args')}".removesuffix(" ")
    return ""


def _shell_words(arguments: JsonObject, key: str) -> str:
    return shlex.join(map(str, list_at(arguments, key)))


def _arguments_in_text(update: JsonObject) -> JsonObject:
    """Kimi sends a call's arguments as JSON text, before it asks about the call."""
    text = text_of(update)
    return (parse_object(text) or {}) if text.startswith("{") and text.endswith("}") else {}


def text_of(update: JsonObject) -> str:
    """The text in a tool call's update."""
    return "".join(text_at(part, "content", "text") for part in list_at(update, "content"))


def error_of(update: JsonObject) -> str:
    """The start of a failed call's text. Empty if the call worked, whatever it printed."""
    return text_of(update)[:500] if update.get("status") == "failed" else ""
