"""Makes a CLI's own folder anew for one run, without some of what is in it."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection


def fill(copy: str, source: str, without: Collection[str], shared: Collection[str]) -> None:
    """`FolderCopy` in the launcher's port has the contract. Raises `OSError`."""
    for name in shared:
        os.makedirs(os.path.join(source, name), 0o700, exist_ok=True)
    for name in set(os.listdir(source)).difference(without):
        theirs, ours = os.path.join(source, name), os.path.join(copy, name)
        try:
            mode = os.stat(theirs).st_mode
        except FileNotFoundError:  # a dangling link, or a lock that has just gone
            continue
        if stat.S_ISDIR(mode) and not name.endswith(".lock"):
            os.symlink(theirs, ours)
        elif stat.S_ISREG(mode) and name.endswith((".json", ".md")):
            # Through a link, a CLI that moves settings to a new file would lose them with the run.
            with open(theirs, "rb") as original, open(ours, "xb") as duplicate:
                duplicate.write(original.read())
