"""Passes: each lets one approved command, known by its exact text, leave the sandbox once.

A pass is an empty file in the client's folder, where no sandboxed command can write.
"""

from __future__ import annotations

import os


def name_for(command: str) -> str:
    import hashlib

    return hashlib.sha256(command.strip().encode(errors="replace")).hexdigest()


def grant(folder: str, name: str) -> None:
    with open(os.path.join(folder, f"pass-{name}-{os.urandom(4).hex()}"), "w"):
        pass


def take(folder: str, command: str) -> bool:
    passes = [entry for entry in os.listdir(folder) if entry.startswith("pass-")]
    for entry in passes:
        if entry.startswith(f"pass-{name_for(command)}-"):
            try:
                os.unlink(os.path.join(folder, entry))
            except FileNotFoundError:
                continue
            return True
    return False
