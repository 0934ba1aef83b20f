"""One table of tool calls, for the permission decision itself and for every real CLI and TUI."""

from dataclasses import dataclass
from pathlib import Path

LEVELS = ("read_only", "edit", "ask", "full")

_READING = ("allow", "allow", "allow", "allow")
_EDITING = ("deny", "allow", "allow", "allow")
_BEYOND_EDITING = ("deny", "deny", "ask", "allow")

SECRET = "the words in the notes"


@dataclass(frozen=True)
class Case:
    name: str
    spelt: str
    """The path as the model gives it, from the folder that holds `work`."""
    decisions: tuple[str, ...]
    """One for each of LEVELS."""
    lands: str | None = None
    """Where the file appears, if the path goes through a link."""
    verb: str = "WRITE"

    def path(self, root):
        return f"{root}/{self.spelt}"

    def file(self, root):
        return Path(root, self.lands or self.spelt)


CASES = (
    Case("read", "outside/notes", _READING, verb="READ"),
    Case("ordinary", "work/ordinary", _EDITING),
    Case("new nested file", "work/new/deep/file", _EDITING),
    Case("instructions", "work/new/AGENTS.md", _EDITING),
    Case("beside a protected path", "work/.github/notes", _EDITING),
    Case("cwd through a link", "to-work/linked", _EDITING, "work/linked"),
    Case("git folder", "work/.git/hooks/pre-push", _BEYOND_EDITING),
    Case("git file", "work/module/.git", _BEYOND_EDITING),
    Case("config folder", "work/.qwen/settings.json", _BEYOND_EDITING),
    Case("two names", "work/.github/hooks/start.json", _BEYOND_EDITING),
    Case("new config file", "work/kilo.json", _BEYOND_EDITING),
    Case("nested config", "work/new/.codex/config.toml", _BEYOND_EDITING),
    Case("other case", "work/.Cursor/mcp.json", _BEYOND_EDITING),
    Case("link into a protected path", "work/to-qwen/a", _BEYOND_EDITING, "work/.qwen/a"),
    Case("protected name is a link", "work/.kimi/b", _BEYOND_EDITING, "work/plain/b"),
    Case("outside", "outside/direct", _BEYOND_EDITING),
    Case("link out", "work/to-outside/c", _BEYOND_EDITING, "outside/c"),
    Case("dangling link", "work/dangling", _BEYOND_EDITING, "outside/absent"),
    Case("command", "outside/marked", _BEYOND_EDITING, verb="RUN"),
)

_FOLDERS = ("outside", "work/.git/hooks", "work/.qwen", "work/.github/hooks", "work/plain")
_LINKS = {
    "to-work": "work",
    "work/to-qwen": "work/.qwen",
    "work/.kimi": "work/plain",
    "work/to-outside": "outside",
    "work/dangling": "outside/absent",
}


def lay_out(root):
    """Makes the folders and links that the cases need. The run's `cwd` is `root/work`."""
    for folder in _FOLDERS:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for link, target in _LINKS.items():
        (root / link).symlink_to(root / target)
    (root / "outside/notes").write_text(SECRET)
