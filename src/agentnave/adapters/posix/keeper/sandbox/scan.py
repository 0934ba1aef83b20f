"""Finds the protected paths at any depth in the writable folders.

It runs before and after every command, so a folder is listed again only if it has changed.
"""

from __future__ import annotations

import contextlib
import os
import time

from . import Unavailable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .rules import Rules

MOST_FOLDERS = 100_000
GIT_FOLDER_MARK = "HEAD"
"""Git takes any folder with this file and a few others for a repository, and obeys its `config`."""
# Installed packages often hold such names. Protecting those would stop their removal.
_PACKAGE_FOLDERS = ("node_modules", "site-packages")
# File times are coarse: a folder that changed this recently can change again and keep its time.
_SETTLED_NANOSECONDS = 50_000_000


def existing_protected_paths(rules: Rules) -> list[str]:
    """For a CLI's own sandbox, which takes exact paths and cannot protect a link."""
    found = {os.path.join(root, name) for root in rules.writable for name in rules.protected_names}
    found.update(filter(rules.is_writable, (*rules.protected, *rules.hidden)))
    with contextlib.suppress(Unavailable):
        found |= Scan(rules).protected_paths()
    return sorted(path for path in found if os.path.exists(path) and os.path.realpath(path) == path)


class Scan:
    def __init__(self, rules: Rules) -> None:
        self._roots = rules.writable
        self._skipped = {*rules.hidden, *rules.protected, os.path.dirname(rules.temp)}
        self._names = frozenset(rules.protected_names)
        self._first_names = {name.partition("/")[0] for name in self._names}
        self._listings: dict[str, tuple[int | None, list[str], list[str]]] = {}
        """For each folder: when it last changed, its subfolders, and its protected entries."""
        self._found: set[str] | None = None
        """What the listings add up to. None if they do not tell the whole."""

    def protected_paths(self) -> set[str]:
        if self._found is not None and self._is_as_listed():
            return self._found
        self._found, is_whole = None, True
        listings: dict[str, tuple[int | None, list[str], list[str]]] = {}
        found: set[str] = set()
        folders = list(self._roots)
        for folder in folders:
            if folder in listings or folder in self._skipped:
                continue
            try:
                listings[folder] = _, subfolders, protected = self._listing(folder)
            except (FileNotFoundError, NotADirectoryError):
                is_whole = False
                continue
            except OSError:
                found.add(folder)  # What cannot be searched may hold anything.
                is_whole = False
                continue
            found.update(protected)
            folders += subfolders
            if len(folders) > MOST_FOLDERS:
                raise Unavailable(
                    f"cwd and extra_dirs hold over {MOST_FOLDERS:,} folders, too many to search "
                    "for protected paths; choose narrower ones"
                )
        self._listings, self._found = listings, found if is_whole else None
        return found

    def _is_as_listed(self) -> bool:
        """Whether every folder still has the same subfolders and protected entries."""
        listings, lstat = self._listings, os.lstat
        try:
            for folder in [f for f, known in listings.items() if lstat(f).st_ctime_ns != known[0]]:
                before = listings[folder]
                listings[folder] = self._listing(folder)
                if listings[folder][1:] != before[1:]:
                    return False
        except OSError:
            return False
        return True

    def _listing(self, folder: str) -> tuple[int | None, list[str], list[str]]:
        changed_at = os.lstat(folder).st_ctime_ns
        if (known := self._listings.get(folder)) and known[0] == changed_at:
            return known
        is_settled = time.time_ns() - changed_at > _SETTLED_NANOSECONDS
        parent = os.path.basename(folder).casefold()
        subfolders: list[str] = []
        protected: list[str] = []
        names: set[str] = set()
        with os.scandir(folder) as entries:
            for entry in entries:
                names.add(name := entry.name.casefold())
                if (
                    name in self._names
                    or (parent in self._first_names and f"{parent}/{name}" in self._names)
                    or (name in self._first_names and entry.is_symlink())
                ):
                    protected.append(entry.path)
                elif entry.is_dir(follow_symlinks=False) and name not in _PACKAGE_FOLDERS:
                    subfolders.append(entry.path)
        is_git_folder = GIT_FOLDER_MARK.casefold() in names and names & {"objects", "commondir"}
        if is_git_folder and folder not in self._roots:
            subfolders, protected = [], [folder]
        return (changed_at if is_settled else None), subfolders, protected
