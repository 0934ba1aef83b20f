"""An environment in which the stand-in is the only CLI that a server can find."""

import shlex
import shutil
import sys
from pathlib import Path

from agentnave.adapters.providers.registry import BUILT_IN

SCRIPT = Path(__file__).with_name("standin_cli.py")


def standin_env(folder, **settings):
    """`claude` is the stand-in, and every other provider is missing. Settings go without prefix."""
    tools, home = folder / "bin", folder / "home"
    if not tools.exists():
        tools.mkdir(parents=True)
        home.mkdir()
        command = shlex.join([sys.executable, "-I", "-S", str(SCRIPT)])
        (tools / "standin").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (tools / "standin").chmod(0o755)
        for name in ("git", "ps"):
            if found := shutil.which(name):
                (tools / name).symlink_to(found)
    binaries = {f"BIN_{name.upper()}": tools / "missing" for name in BUILT_IN}
    chosen = {**binaries, "BIN_CLAUDE": tools / "standin", **settings}
    own = {f"AGENTNAVE_{name}": str(value) for name, value in chosen.items()}
    return {"HOME": str(home), "PATH": str(tools), **own}
