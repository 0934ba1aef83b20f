"""Starts a keeper on a machine where AgentNave is not installed.

A fixed command starts Python there, and the keeper's source follows on its stdin.
"""

import functools
from importlib import resources

from agentnave.adapters.posix import keeper

# `ssh` passes its arguments through a shell, which removes quotes. `srun` and `docker exec` do not.
# This code works either way. With its quotes, Python reads a string, the statements and a comment.
# Without them, it reads `0;`, the statements and `#`.
_CODE = "''''0''';import signal;signal.alarm(120);exec(input())#'"

# `env` finds python3 on a default PATH. Under `srun`, PATH may not be set.
COMMAND = ("/usr/bin/env", "python3", "-I", "-S", "-X", "utf8", "-c", _CODE, keeper.TITLE)

_SUBPACKAGES = ("sandbox", "snapshot")
_LOADER = """
import sys
if sys.version_info < (3, 8):
    sys.exit("AgentNave needs python3 to be 3.8 or later, not " + sys.version.split()[0] + ".")
from importlib.machinery import ModuleSpec

class SourceImporter:
    def find_spec(self, name, path=None, target=None):
        if name in SOURCES:
            return ModuleSpec(name, self, is_package=name in PACKAGES)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), vars(module))

sys.meta_path.insert(0, SourceImporter())
from keeper.remote_main import main
"""


@functools.cache
def preamble(heartbeat: float, silence: float) -> bytes:
    """The one line that `COMMAND` reads. Nothing more may be sent until the keeper is ready."""
    root = resources.files(keeper)
    packages = {"keeper": root} | {f"keeper.{name}": root / name for name in _SUBPACKAGES}
    sources = {
        f"{package}.{file.name[:-3]}".removesuffix(".__init__"): file.read_text("utf-8")
        for package, folder in packages.items()
        for file in folder.iterdir()
        if file.name.endswith(".py")
    }
    program = (
        f"PACKAGES = {tuple(packages)!a}; SOURCES = {sources!a}"
        f"{_LOADER}main({heartbeat!a}, {silence!a})"
    )
    return f"exec({program!a})\n".encode()
