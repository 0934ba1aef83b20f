"""Resolves a path to the one spelling that the kernel, and so a CLI, uses for it.

macOS's usual file system ignores case and Unicode form, and `realpath` corrects neither.
"""

from __future__ import annotations

import os


def resolve(path: str) -> str:
    """`realpath`, with each name that exists spelt as its folder stores it."""
    folder = "/"
    for name in filter(None, os.path.realpath(path).split("/")):
        folder = os.path.join(folder, _stored_name(folder, name))
    return folder


def real_path(path: str) -> str | None:
    """Where a write to an absolute path would land, or None if that is not certain.

    Programs disagree on a link that leads nowhere, and on `..` after a link. What /proc/self
    means depends on who asks.
    """
    try:
        tidy = os.path.normpath(path)
        real = os.path.realpath(tidy)
        if not os.path.isabs(path) or tidy.lstrip("/").startswith("proc/"):
            return None
        if real != os.path.realpath(path):
            return None
        while True:
            try:
                os.lstat(tidy)
            except FileNotFoundError:
                tidy = os.path.dirname(tidy)
            else:
                return resolve(real) if os.path.exists(tidy) else None
    except (ValueError, OSError):
        return None


def _stored_name(folder: str, name: str) -> str:
    """The name as given if it does not exist, or if the folder cannot be listed."""
    # Where spelling matters, this saves listing the folder.
    if name.isascii() and not (name.swapcase() != name and _identity(folder, name.swapcase())):
        return name
    try:
        if not (identity := _identity(folder, name)) or name in (names := os.listdir(folder)):
            return name
    except OSError:
        return name
    from unicodedata import normalize

    wanted = normalize("NFD", name).casefold()
    alike = (each for each in names if normalize("NFD", each).casefold() == wanted)
    return next((each for each in alike if _identity(folder, each) == identity), name)


def _identity(folder: str, name: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(os.path.join(folder, name))
    except OSError:
        return None
    return status.st_dev, status.st_ino
