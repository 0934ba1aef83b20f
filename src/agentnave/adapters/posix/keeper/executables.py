"""Finds a CLI, even when a desktop host has started the server with a minimal PATH."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

_APPS_WITH_CODEX = tuple(
    f"/Applications/{app}.app/Contents/Resources" for app in ("Codex", "ChatGPT")
)
SYSTEM_FOLDERS = (
    ("/opt/homebrew/bin", "/usr/local/bin", "/opt/local/bin", *_APPS_WITH_CODEX)
    if sys.platform == "darwin"
    else ("/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin")
)

# A star stands for each installed version, newest first.
_USER_FOLDERS = (
    "~/.local/bin",
    "~/bin",
    "~/.{name}/bin",
    "~/.{name}/local",
    "~/.npm-global/bin",
    "~/.npm-packages/bin",
    "~/.volta/bin",
    "~/.bun/bin",
    "~/.local/share/pnpm",
    "~/Library/pnpm",
    "~/.yarn/bin",
    "~/.nvm/versions/node/*/bin",
    "~/.config/nvm/versions/node/*/bin",
    "~/.local/share/fnm/node-versions/*/installation/bin",
    "~/.fnm/node-versions/*/installation/bin",
    "~/Library/Application Support/fnm/node-versions/*/installation/bin",
    "~/.asdf/installs/nodejs/*/bin",
    "~/.asdf/shims",
    "~/.local/share/mise/installs/node/*/bin",
    "~/.local/share/mise/shims",
    "~/.nix-profile/bin",
)


def is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


class ExecutableSearch:
    def __init__(self, environ: Mapping[str, str], system_folders: Sequence[str]) -> None:
        # A relative entry would let the run's own directory supply the CLI, or its `node`.
        entries = environ.get("PATH", os.defpath).split(os.pathsep)
        self._path = [entry for entry in entries if os.path.isabs(entry)]
        self._home = environ.get("HOME", "")
        self._system_folders = system_folders

    def places(self, name: str) -> list[str]:
        """The folders that `copies` searches, in order."""
        in_home = _USER_FOLDERS if os.path.isabs(self._home) else ()
        usual = [place.replace("{name}", name) for place in in_home]
        return list(dict.fromkeys([*self._path, *usual, *self._system_folders]))

    def copies(self, name: str) -> Iterator[str]:
        """Every different executable of that name, the preferred one first."""
        seen: set[str] = set()
        for place in self.places(name):
            for folder in self._folders(place):
                path = os.path.join(folder, name)
                if is_executable(path) and (real := os.path.realpath(path)) not in seen:
                    seen.add(real)
                    yield path

    def path_for(self, executable: str) -> str:
        """The PATH on which `executable` finds its `node`, and its package manager's programs."""
        path = list(self._path)
        folder = os.path.dirname(executable)
        if _needs_node(executable):
            if folder not in path and is_executable(os.path.join(folder, "node")):
                path.insert(0, folder)
            elif (node := next(self.copies("node"), None)) and os.path.dirname(node) not in path:
                path.append(os.path.dirname(node))
        for other in self._system_folders:
            # A Mac's desktop gives its programs a PATH without Homebrew or MacPorts.
            is_usual = sys.platform == "darwin" and other not in _APPS_WITH_CODEX
            if other not in path and (other == folder or is_usual) and os.path.isdir(other):
                path.append(other)
        # An empty PATH means the current directory.
        return os.pathsep.join(path) or os.defpath

    def _folders(self, place: str) -> list[str]:
        if not place.startswith("~/"):
            return [place]
        before, star, after = place[2:].partition("*")
        parent = os.path.join(self._home, before)
        if not star:
            return [parent]
        try:
            versions = sorted(os.listdir(parent), key=_version_order, reverse=True)
        except OSError:
            return []
        return [parent + version + after for version in versions]


def _version_order(name: str) -> list[int]:
    return [int(part) for part in name.lstrip("v").split(".") if part.isdecimal()]


def _needs_node(executable: str) -> bool:
    """Whether it is a Node script, or a package manager's shell wrapper around one."""
    try:
        with open(executable, "rb") as file:
            start = file.read(4096)
    except OSError:
        return False
    return start.startswith(b"#!") and b"node" in start
