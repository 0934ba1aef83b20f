"""One tool call, pieced together from the messages that mention it."""

import posixpath
from dataclasses import dataclass

from agentnave.adapters.providers.common.wire import (
    JsonObject,
    json_text,
    list_at,
    object_at,
    text_at,
)

_KEPT_CHARS = 64 * 1024
_PATH_ARGUMENTS = ("file_path", "target_file")


@dataclass(slots=True)
class AcpToolCall:
    id: str
    name: str
    kind: str = ""
    title: str = ""
    command: str = ""
    arguments: str = ""
    paths: tuple[str, ...] = ()
    announced: bool = False
    asked: bool = False
    denied: bool = False

    def absorb(self, update: JsonObject) -> None:
        """A field that the update leaves out keeps its value."""
        given = object_at(update, "rawInput")
        places = (*list_at(update, "locations"), *list_at(update, "content"))
        named = [text_at(given, key) for key in _PATH_ARGUMENTS]
        paths = dict.fromkeys(filter(None, (*named, *(text_at(p, "path") for p in places))))
        self.kind = text_at(update, "kind") or self.kind
        self.title = text_at(update, "title") or self.title
        self.command = text_at(given, "command") or self.command
        self.paths = tuple(paths) or self.paths
        if given and (self.kind == "other" or not (self.command or self.paths)):
            self.arguments = json_text(given)[:_KEPT_CHARS]

    def detail(self, directory: str) -> str:
        """The exact command or paths; for any other tool, its arguments."""
        if self.kind == "execute":
            return self.command or self.title
        if self.kind == "other" and self.arguments:
            return self.arguments
        paths = dict.fromkeys(posixpath.join(directory, path) for path in self.paths)
        return self.command or "\n".join(paths) or self.arguments or self.title

    def edits_within(self, directory: str) -> bool:
        """By the spelling of its paths. Links are for each agent's own check to see through."""
        inside = (is_within(path, directory) for path in self.paths)
        return self.kind == "edit" and bool(self.paths) and all(inside)


def is_within(path: str, directory: str) -> bool:
    # Some tools expand `~` after they have asked.
    whole = posixpath.normpath(posixpath.join(directory, path))
    return not path.startswith("~") and whole.startswith(directory.rstrip("/") + "/")


def text_of(update: JsonObject) -> str:
    """What a tool call's update says in words."""
    return "".join(text_at(part, "content", "text") for part in list_at(update, "content"))


def error_of(update: JsonObject) -> str:
    """The start of what a failed call says. One that worked may have printed anything."""
    return text_of(update)[:500] if update.get("status") == "failed" else ""
