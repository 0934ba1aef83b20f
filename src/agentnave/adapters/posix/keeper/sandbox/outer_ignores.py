"""The ignore rules that a subfolder of a Git work tree inherits.

In a subfolder, the placeholder for `.git` makes ripgrep, ruff and the like take it for the top, and
stop reading the `.gitignore` files above. So those rules go into the placeholder's `info/exclude`.
"""

from __future__ import annotations

import contextlib
import os


def outer_ignore_rules(cwd: str) -> bytes:
    """A rule whose folders have a wildcard before `cwd` is left out."""
    rules: list[bytes] = []
    folder, below = cwd, b""
    while not os.path.isfile(f"{folder}/.git") and not os.path.exists(f"{folder}/.git/HEAD"):
        folder, name = os.path.split(folder)
        if not name:
            return b""
        below = os.fsencode(name) + b"/" + below
        with contextlib.suppress(OSError), open(f"{folder}/.gitignore", "rb") as file:
            rules[:0] = filter(None, (_moved(line, below) for line in file.read().splitlines()))
    return b"".join(rule + b"\n" for rule in rules)


def _moved(line: bytes, below: bytes) -> bytes | None:
    """The rule as it applies in the subfolder `below`."""
    sign = b"!" if line.startswith(b"!") else b""
    pattern = line[len(sign) :]
    if b"/" not in pattern.rstrip(b"/ ") or pattern.startswith(b"**/"):
        return line
    pattern = pattern.lstrip(b"/")
    return sign + b"/" + pattern[len(below) :] if pattern.startswith(below) else None
