"""Lays a recorded window's files where the release kept them."""

import hashlib
import os
import sys
from pathlib import Path

import agentnave
from tests.compatibility.recorded import load

PYTHON, SOURCE = "@PYTHON@", "@SOURCE@"
"""In the hook command, the interpreter and the folder that holds the package."""
WINDOW = "@WINDOW@"
"""The window's folder, whose path depends on the user id and on TMPDIR."""
MARK = "@MARK@"
"""The byte at which the last turn's signals start. It moves with the lengths of the paths."""


def windows_folder(temporary):
    """The folder of the windows on the private tmux socket, under that TMPDIR."""
    own = Path(temporary, f"agentnave-tmux-{os.getuid()}")
    return own / hashlib.sha256(ascii(["-S", str(own / "s"), ""]).encode()).hexdigest()[:8]


def lay_out(release, root):
    """Returns the recording, as if it had been made in `root`, and the window's folder."""
    window = load(release / "window.json", root)
    folder = windows_folder(root / "tmp") / window["id"]
    for path in (root / "work", root / "tmp", folder.parents[1], folder.parent, folder):
        path.mkdir(0o700)
    mark = len(window["signals_before_mark"].encode())
    for name, text in window["files"].items():
        text = text.replace(WINDOW, str(folder)).replace(MARK, str(mark))
        (folder / name).write_text(text, encoding="utf-8")
    for name, digits in window["binary_files"].items():
        (folder / name).write_bytes(bytes.fromhex(digits))
    hook = window["hook"].replace(WINDOW, str(folder))
    source = str(Path(agentnave.__file__).parents[1])
    return window | {"hook": hook.replace(PYTHON, sys.executable).replace(SOURCE, source)}, folder
